package osfile

import (
	"os"

	"golang.org/x/sys/unix"
)

// StartWriting has the disk start on a part of f now, so that a later sync has little left to wait for.
func StartWriting(f *os.File, off, n int64) {
	_ = unix.SyncFileRange(int(f.Fd()), off, n, unix.SYNC_FILE_RANGE_WRITE) // the sync reports any error
}
