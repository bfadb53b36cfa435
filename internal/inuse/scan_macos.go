//go:build darwin || likemacos

package inuse

import (
	"context"
	"os"
	"runtime"

	"github.com/ownerdb/ownerdb/internal/osfile"
)

// Scan finds the holders of files with the system's lsof.
func Scan(ctx context.Context, files Files) (Holders, error) {
	if runtime.GOOS == "linux" { // there it would list every thread too
		return scanLsof(ctx, files, "/usr/bin/lsof", "-Ki", "-d", "^mem")
	}
	return scanLsof(ctx, files, "/usr/sbin/lsof")
}

// Conclusive reports whether a scan that finds no holder is enough to call a file free. lsof shows root every
// process, and other users only their own: see proc_security_policy in xnu's bsd/kern/proc_info.c. So it takes root,
// or a file that no other user may write. Root may still have that open, so a removal also asks the kernel.
func Conclusive(file osfile.Info) bool {
	return os.Geteuid() == 0 || int(file.UID) == os.Geteuid() && file.Mode&0o022 == 0
}
