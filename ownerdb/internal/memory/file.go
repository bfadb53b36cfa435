package memory

import (
	"encoding/binary"
	"strings"
	"sync/atomic"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/vfs"
)

type database struct {
	path      string
	files     int
	committed atomic.Pointer[image]
	viewers   atomic.Int32 // files that may be reading an image
	writing   atomic.Bool  // a file holds RESERVED or more
}

// A file is one connection's view of a database.
type file struct {
	db        *database
	view      *image // nil while unlocked
	lock      vfs.LockLevel
	stock     stock
	exclusive bool // exclusive locking mode has been asked for
}

var _ interface {
	vfs.FileCommitPhaseTwo
	vfs.FilePragma
} = (*file)(nil)

// look gives the file a view of the last commit, which stays as it is until lookAway.
func (f *file) look() {
	f.db.viewers.Add(1)
	f.view = f.db.committed.Load()
}

func (f *file) lookAway() {
	f.view = nil
	f.db.viewers.Add(-1)
}

// draft returns an image that no other connection can see.
func (f *file) draft() *image {
	if f.view == f.db.committed.Load() {
		f.view = f.view.next(&f.stock)
	}
	return f.view
}

func (f *file) ReadAt(p []byte, off int64) (int, error) {
	if f.view == nil {
		f.look()
		defer f.lookAway()
	}
	return f.view.readAt(p, off)
}

func (f *file) Size() (int64, error) {
	if f.view == nil {
		f.look()
		defer f.lookAway()
	}
	return f.view.size, nil
}

func (f *file) WriteAt(p []byte, off int64) (int, error) {
	f.draft().writeAt(p, off)
	if off == 0 && len(p) >= headerSize && p[readVersion] == walVersion {
		f.view.writeAt(withoutWAL([headerSize]byte(p)), 0)
	}
	return len(p), nil
}

// The fields of a database's header: https://sqlite.org/fileformat2.html#the_database_header
const (
	headerSize      = 100
	writeVersion    = 18
	readVersion     = 19
	changeCounter   = 24
	versionValidFor = 92

	rollbackVersion, walVersion = 1, 2
)

// withoutWAL mends the header of a copy of a database in WAL mode, which SQLite
// could not open here. Counting that as a change makes the connection that
// wrote the header read it again.
func withoutWAL(header [headerSize]byte) []byte {
	header[writeVersion], header[readVersion] = rollbackVersion, rollbackVersion
	changes := binary.BigEndian.Uint32(header[changeCounter:]) + 1
	binary.BigEndian.PutUint32(header[changeCounter:], changes)
	binary.BigEndian.PutUint32(header[versionValidFor:], changes)
	return header[:]
}

// Pragma keeps the database out of WAL mode. SQLite does so by itself, for want of shared memory,
// unless locking is exclusive.
func (f *file) Pragma(name, value string) (string, error) {
	value = strings.ToLower(value)
	f.exclusive = f.exclusive || name == "locking_mode" && value == "exclusive"
	if f.exclusive && name == "journal_mode" && value != "" && strings.HasPrefix("wal", value) {
		return "memory", nil
	}
	return "", sqlite3.NOTFOUND
}

func (f *file) Truncate(size int64) error {
	f.draft().truncate(size)
	return nil
}

func (f *file) CommitPhaseTwo() error {
	if f.lock >= vfs.LOCK_RESERVED {
		f.db.committed.Store(f.view)
		f.stock.settle(f.db.viewers.Load() == 1) // whoever looks from now on sees this image
	}
	return nil
}

func (f *file) Lock(lock vfs.LockLevel) error {
	if f.view == nil {
		f.look()
	}
	if lock >= vfs.LOCK_RESERVED && f.lock < vfs.LOCK_RESERVED {
		if !f.db.writing.CompareAndSwap(false, true) {
			return sqlite3.BUSY
		}
		if f.view != f.db.committed.Load() {
			f.db.writing.Store(false)
			return sqlite3.BUSY_SNAPSHOT
		}
	}
	f.lock = max(f.lock, lock)
	return nil
}

func (f *file) Unlock(lock vfs.LockLevel) error {
	if f.lock >= vfs.LOCK_RESERVED {
		f.view = f.db.committed.Load() // drops a draft that was rolled back
		f.stock.settle(false)
		f.db.writing.Store(false)
	}
	if f.lock = min(f.lock, lock); f.lock == vfs.LOCK_NONE && f.view != nil {
		f.lookAway()
	}
	return nil
}

func (f *file) Close() error {
	err := f.Unlock(vfs.LOCK_NONE)
	f.db.close()
	return err
}

func (f *file) CheckReservedLock() (bool, error) { return f.db.writing.Load(), nil }
func (*file) Sync(vfs.SyncFlag) error            { return nil }
func (*file) SectorSize() int                    { return blockSize }

func (*file) DeviceCharacteristics() vfs.DeviceCharacteristic {
	return vfs.IOCAP_POWERSAFE_OVERWRITE | vfs.IOCAP_SUBPAGE_READ
}
