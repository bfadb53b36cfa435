package vfs

import (
	"github.com/ncruces/go-sqlite3/util/vfsutil"
	engine "github.com/ncruces/go-sqlite3/vfs"

	"github.com/ownerdb/ownerdb/vfs/internal/reread"
)

// A file is a main database under a claim.
type file struct {
	engine.File
	owner  *Owner
	claim  *holding
	reader *reread.Reader

	connection uintptr // see connectionOf
	readOnly   bool
	closed     bool
	shm        engine.SharedMemory
	shmIsNew   bool // a WAL has been opened, and its -shm file not yet protected
	walSynced  bool // since the last checkpoint
	stray      bool // it is counted in strays
	refused    bool // the last SyncSuper refused a commit
	unchecked  bool // the last SyncSuper followed such a one, and checked nothing
}

// The engine finds these by type assertion and does not follow Unwrap, so one left out would be lost silently.
var _ interface {
	engine.FileUnwrap
	engine.FileLockState
	engine.FilePersistWAL
	engine.FilePowersafeOverwrite
	engine.FileChunkSize
	engine.FileSizeHint
	engine.FileHasMoved
	engine.FileOverwrite
	engine.FileSync
	engine.FileCommitPhaseTwo
	engine.FileBatchAtomicWrite
	engine.FileCheckpoint
	engine.FilePragma
	engine.FileBusyHandler
	engine.FileSharedMemory
	engine.FileMemoryMapper
	connAware
} = (*file)(nil)

// connAware is the one optional interface that the engine does not export.
type connAware interface{ SetDB(conn any) }

func (f *file) Close() error {
	if f.closed {
		return nil
	}
	f.closed = true
	f.removeFromConnection()
	if f.stray {
		strays.Add(-1)
	}
	f.reader.Close()
	err := closeGently(f.File)
	f.owner.leave(f.claim)
	f.owner.giveBack()
	return err
}

func (f *file) ReadAt(p []byte, off int64) (int, error) { return f.reader.ReadAt(p, off) }

// readerOf returns the reader of a database or WAL. A VFS underneath may change what it reads, so only the
// engine's own files share their pages.
func (w *wrapper) readerOf(base engine.File, pages *reread.Shared) *reread.Reader {
	if open, ok := base.(interface{ Fd() uintptr }); ok && w.plain() {
		return reread.New(base, int(open.Fd()), pages)
	}
	return reread.New(base, 0, nil)
}

func (f *file) SetDB(conn any) {
	if base, ok := f.File.(connAware); ok {
		base.SetDB(conn)
	}
}

// persistent finds the file that keeps the setting. The engine's encrypting files misspell
// these methods, so it may lie below them.
func (f *file) persistent() engine.File {
	if base, ok := vfsutil.UnwrapFile[engine.FilePersistWAL](f.File); ok {
		return base
	}
	return f.File
}

func (f *file) PersistWAL() bool        { return vfsutil.WrapPersistWAL(f.persistent()) }
func (f *file) SetPersistWAL(keep bool) { vfsutil.WrapSetPersistWAL(f.persistent(), keep) }

func (f *file) Unwrap() engine.File               { return f.File }
func (f *file) LockState() engine.LockLevel       { return vfsutil.WrapLockState(f.File) }
func (f *file) PowersafeOverwrite() bool          { return vfsutil.WrapPowersafeOverwrite(f.File) }
func (f *file) SetPowersafeOverwrite(on bool)     { vfsutil.WrapSetPowersafeOverwrite(f.File, on) }
func (f *file) ChunkSize(size int)                { vfsutil.WrapChunkSize(f.File, size) }
func (f *file) SizeHint(size int64) error         { return vfsutil.WrapSizeHint(f.File, size) }
func (f *file) Overwrite() error                  { return vfsutil.WrapOverwrite(f.File) }
func (f *file) BeginAtomicWrite() error           { return vfsutil.WrapBeginAtomicWrite(f.File) }
func (f *file) CommitAtomicWrite() error          { return vfsutil.WrapCommitAtomicWrite(f.File) }
func (f *file) RollbackAtomicWrite() error        { return vfsutil.WrapRollbackAtomicWrite(f.File) }
func (f *file) CheckpointStart()                  { vfsutil.WrapCheckpointStart(f.File) }
func (f *file) BusyHandler(handler func() bool)   { vfsutil.WrapBusyHandler(f.File, handler) }
func (f *file) MemoryMapper() engine.MemoryMapper { return vfsutil.WrapMemoryMapper(f.File) }
