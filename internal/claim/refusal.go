package claim

import (
	"context"
	"slices"

	"github.com/ownerdb/ownerdb/internal/inuse"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// These make the errors with which a claim is refused. Package owner sets them: the types are public, so they
// are declared there, and that package imports this one. Whoever calls [Acquire] must import package owner.
var (
	NewSingletonError func(path string, by sidecar.Holder) error
	NewFencedError    func(path string, by sidecar.Holder) error
)

func stampedHolder(path string, match func(sidecar.Stamp) bool) (sidecar.Holder, bool) {
	stamps := sidecar.Glance(osfile.Anywhere, path).Stamps
	if i := slices.IndexFunc(stamps, match); i >= 0 && !stamps[i].Stale() {
		return stamps[i].Holder(), true
	}
	return sidecar.Holder{}, false
}

func fenceHolder(path string) sidecar.Holder {
	holder, named := stampedHolder(path, func(s sidecar.Stamp) bool { return s.Role >= sidecar.RoleFence })
	if !named {
		var barred bool
		if holder, barred, _ = sidecar.Barred(path); barred {
			holder.Role = sidecar.RoleFence
		}
	}
	return holder
}

// soleHolder names a singleton whose stamp is lost, if only one process can be it.
func soleHolder(ctx context.Context, path string) sidecar.Holder {
	info, _ := osfile.Anywhere.Stat(path)
	holders, _ := inuse.Scan(ctx, inuse.Files{info.ID: path})
	if pids := holders[info.ID]; len(pids) == 1 {
		return sidecar.Unstamped(pids[0])
	}
	return sidecar.Holder{}
}
