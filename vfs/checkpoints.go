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

type sparing struct{ cut, longest int64 }

// SpareWAL makes the next cut of the WAL, by any connection under the claim, do nothing if it is to the size cut
// and the WAL has no more than longest bytes. Package ownerdb asks for that when the WAL would only have to grow again.
func (f *file) SpareWAL(cut, longest int64) { f.claim.spared.Store(&sparing{cut, longest}) }

func (w *wal) Truncate(size int64) error {
	if spared := w.db.claim.spared.Swap(nil); spared != nil && size == spared.cut {
		if length, err := w.Size(); err == nil && length <= spared.longest {
			return nil
		}
	}
	return w.File.Truncate(size)
}
