//go:build !likemacos

package inuse

import (
	"context"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/proc"
)

// Scan finds the holders of files in /proc.
func Scan(ctx context.Context, files Files) (Holders, error) {
	pids, err := proc.PIDs()
	if err != nil {
		return nil, err
	}
	holders := Holders{}
	for _, pid := range pids {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		dir, err := os.Open("/proc/" + strconv.Itoa(pid) + "/fd")
		if os.IsNotExist(err) || os.IsPermission(err) {
			continue
		}
		if err != nil {
			if (proc.ID{PID: pid}).Gone() {
				continue
			}
			return nil, err
		}
		names, _ := dir.Readdirnames(-1)
		dirfd := int(dir.Fd())
		for _, name := range names {
			var st unix.Statx_t // AT_STATX_DONT_SYNC keeps a dead file server from hanging the scan
			if unix.Statx(dirfd, name, unix.AT_STATX_DONT_SYNC, unix.STATX_INO, &st) != nil {
				continue
			}
			if id := (osfile.ID{Dev: unix.Mkdev(st.Dev_major, st.Dev_minor), Ino: st.Ino}); files[id] != "" {
				holders.add(id, pid)
			}
		}
		dir.Close()
	}
	return holders, nil
}

// Conclusive reports whether a scan that finds no holder proves that there is none.
// On Linux it never does: other pid namespaces are out of sight.
func Conclusive(osfile.Info) bool { return false }
