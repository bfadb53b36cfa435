package memory

import (
	"bytes"

	"github.com/ncruces/go-sqlite3/vfs"
)

// A journal is the rollback journal or the super-journal of an in-memory database. It lasts until it is closed.
type journal struct {
	vfs.File // for the methods that have nothing to do
	data     image
}

func newJournal() *journal { return &journal{File: new(file), data: image{stock: new(stock)}} }

func (j *journal) ReadAt(p []byte, off int64) (int, error) { return j.data.readAt(p, off) }
func (j *journal) Size() (int64, error)                    { return j.data.size, nil }
func (*journal) Close() error                              { return nil }

func (j *journal) WriteAt(p []byte, off int64) (int, error) {
	j.data.writeAt(p, off)
	return len(p), nil
}

func (j *journal) Truncate(size int64) error {
	j.data.truncate(size)
	return nil
}

// An attachedJournal is the journal of a file that is attached to an in-memory database.
//
// SQLite does not roll a journal back if it names a super-journal that is missing, as one in memory would be.
// So the name is blanked. Each file then commits by itself, as it does beside SQLite's own in-memory databases.
//
// https://sqlite.org/atomiccommit.html#_multi_file_commit
type attachedJournal struct{ vfs.File }

func (j attachedJournal) WriteAt(p []byte, off int64) (int, error) {
	if bytes.HasPrefix(p, []byte(prefix)) { // no page starts so
		p = make([]byte, len(p))
	}
	return j.File.WriteAt(p, off)
}

func (j attachedJournal) Unwrap() vfs.File { return j.File }
