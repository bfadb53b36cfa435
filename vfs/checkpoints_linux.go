package vfs

import (
	engine "github.com/ncruces/go-sqlite3/vfs"
	"golang.org/x/sys/unix"
)

// startWriting does not wait for the disk. So it leaves any error for SQLite's own sync to find, as fsync would not.
func startWriting(f engine.File) {
	if d, open := descriptorOf(f); open {
		_ = unix.SyncFileRange(int(d), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
	}
}
