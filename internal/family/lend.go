package family

import (
	"context"
	"errors"
	"io/fs"

	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// Windows renames nothing onto an open file, and no folder above one. A fenced command may want to do both,
// so while it runs the fence has no file open. A flag on the folder keeps other cleanup away in its place,
// and the caller's bars keep claims away.

func lentFlag(name string) osfile.Flag { return osfile.Flag{Kind: 2, Name: name} }

// isLent reports whether another fence has lent out the family at a place.
func (p Place) isLent() bool {
	if !osfile.OpenBlocksRename {
		return false
	}
	lent, err := p.Dir.Raised(lentFlag(p.Name))
	return lent || err != nil
}

// Lend closes the family's files where they would stand in the way of a rename. The caller has barred the family.
func (l *Locked) Lend() error {
	if !osfile.OpenBlocksRename {
		return nil
	}
	if err := l.Dir.Raise(lentFlag(l.Name)); err != nil && !errors.Is(err, osfile.ErrBusy) {
		return err
	}
	l.closeAll()
	l.lent = true
	return nil
}

// TakeBack locks a family again after Lend, and clears away a WAL or journal whose database has been replaced.
// A family that has been moved away or is now in use stays lent until Release.
func (l *Locked) TakeBack(ctx context.Context, label string) error {
	if !l.lent {
		return nil
	}
	again, answer := Lock(ctx, l.prober, l.Place, sidecar.RoleFence, label)
	if again == nil {
		if errors.Is(answer.Why, fs.ErrNotExist) {
			return nil
		}
		return answer.Why
	}
	again.Relax()
	again.Watch()
	l.Dir.Lower(lentFlag(l.Name))
	*l = *again
	return nil
}
