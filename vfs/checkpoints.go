package vfs

import (
	"github.com/ncruces/go-sqlite3/util/vfsutil"
	engine "github.com/ncruces/go-sqlite3/vfs"
)

// This file shortens the wait of writers when a busy WAL starts over.

// CheckpointDone starts writing the checkpoint's pages to the disk. SQLite syncs the database only after
// a checkpoint that no commit has overtaken, so that one would wait for the pages of all those before it.
func (f *file) CheckpointDone() {
	vfsutil.WrapCheckpointDone(f.File)
	if f.walSynced { // else synchronous is off
		f.walSynced = false
		startWriting(f.File)
	}
}

func (w *wal) Sync(flags engine.SyncFlag) error {
	w.db.walSynced = true
	return w.File.Sync(flags)
}

// SpareWAL makes the next cut of the WAL to the given size, by any connection under the claim, do nothing.
// Package ownerdb asks for that when the WAL would only have to grow again.
func (f *file) SpareWAL(size int64) { f.claim.sparedCut.Store(size) }

func (w *wal) Truncate(size int64) error {
	if spared := w.db.claim.sparedCut.Swap(0); size > 0 && size == spared {
		return nil
	}
	return w.File.Truncate(size)
}
