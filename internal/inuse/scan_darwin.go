package inuse

import (
	"context"
	"os"

	"github.com/ownerdb/ownerdb/internal/osfile"
)

// Scan finds the holders of files with the system's lsof.
func Scan(ctx context.Context, files Files) (Holders, error) {
	return scanLsof(ctx, "/usr/sbin/lsof", files)
}

// Conclusive reports whether a scan that finds no holder proves that there is none.
// lsof shows root every process, and other users their own.
// So it takes root, or a file that no other user may write.
func Conclusive(file osfile.Info) bool {
	return os.Geteuid() == 0 || int(file.UID) == os.Geteuid() && file.Mode&0o022 == 0
}
