package vfs

import (
	"encoding/binary"
	"strings"
	"sync/atomic"

	"github.com/ncruces/go-sqlite3"
	engine "github.com/ncruces/go-sqlite3/vfs"

	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/vfs/internal/reread"
)

// A companion is an open WAL or rollback journal, which has its database's tag.
type companion struct {
	engine.File
	path string
}

func (c *companion) Unwrap() engine.File { return c.File }

func (c *companion) Close() error {
	untag(c.File)
	return c.File.Close()
}

// A journal is a rollback journal.
type journal struct {
	companion
	db *file
}

// strays counts the open databases that have closed a journal after they had moved. SQLite goes on to delete
// the journal by name, which may be the name of another database's by then.
var strays atomic.Int64

func (j *journal) Close() error {
	if _, moved := j.db.claim.checkOpenName(); moved && !j.db.stray {
		j.db.stray = true
		strays.Add(1)
	}
	return j.companion.Close()
}

// Delete spares a journal that is open. SQLite closes its own first, so that one is another database's.
// It cannot tell which connection is asking, and looks only while a stray could be.
func (w *wrapper) Delete(name string, syncDir bool) error {
	if strays.Load() > 0 && strings.HasSuffix(name, "-journal") && w.onDisk() && (tagged(name) || !family.Exists(name)) {
		return nil
	}
	return w.deletePatiently(name, syncDir)
}

// A wal is a WAL that takes no commit once its database has moved. It holds back no write: SQLite counts on
// each being in the file when it returns, and may write a frame's page before its header.
type wal struct {
	companion
	db      *file
	reader  *reread.Reader
	framed  bool        // it has seen the header of a frame, which it does not if a layer above encrypts
	checked osfile.Info // the database, when the WAL last had its name and permissions
}

// A frame's header has the size of the database in pages if the frame ends a commit, and otherwise zero.
//
// https://sqlite.org/fileformat2.html#wal_file_format
const frameHeaderSize, commitField = 24, 4

func (w *wal) ReadAt(p []byte, off int64) (int, error) { return w.reader.ReadAt(p, off) }

func (w *wal) WriteAt(p []byte, off int64) (int, error) {
	mayCommit := !w.framed
	if len(p) == frameHeaderSize {
		w.framed, mayCommit = true, binary.BigEndian.Uint32(p[commitField:]) != 0
	}
	if mayCommit {
		if err := w.checkCommit(); err != nil {
			return 0, err
		}
	}
	return w.File.WriteAt(p, off)
}

// checkCommit takes one system call, unless the database's ctime shows that it may have been away
// while its WAL was set aside, or it has been given other permissions.
func (w *wal) checkCommit() error {
	c := w.db.claim
	info, moved := c.checkOpenName()
	if moved || info.Changed != w.checked.Changed && !hasName(w.File, w.path) {
		return sqlite3.READONLY_DBMOVED
	}
	if was := w.checked; info.Mode != was.Mode || info.UID != was.UID || info.GID != was.GID {
		mendCompanion(w.path, info, c.Pin())
		mendCompanion(family.SHM.Name(c.resolved), info, c.Pin())
	}
	w.checked = info
	return nil
}

// Close leaves the WAL of a database that has moved open with the claim, so that it keeps its tag.
// SQLite has not checkpointed it, and the database may yet be put back.
func (w *wal) Close() error {
	w.reader.Close()
	c := w.db.claim
	if _, moved := c.checkOpenName(); moved {
		c.keepWAL(&w.companion)
		return nil
	}
	c.keepWAL(nil)
	// In exclusive locking mode, SQLite has kept the index in its own memory and knows of no file.
	if w.db.shmIsNew && w.db.LockState() == engine.LOCK_EXCLUSIVE {
		_ = osfile.Anywhere.Remove(family.SHM.Name(c.resolved)) // if it stays, it does no harm
	}
	return w.companion.Close()
}

// keepWAL closes the WAL that c has kept so far, and keeps next instead.
func (c *holding) keepWAL(next *companion) {
	c.keptMu.Lock()
	defer c.keptMu.Unlock()
	if c.keptWAL != nil {
		c.keptWAL.Close()
	}
	c.keptWAL = next
}
