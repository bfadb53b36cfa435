// Package memory keeps in-memory databases that connections share by name. It
// stands in for SQLite's shared cache, which the engine leaves out.
//
// Readers see the last commit and never block the writer, much as in WAL mode.
// The engine's memdb locks the whole database instead, so that a write inside a
// loop over rows, which a shared cache allows, would wait for itself. It also
// links package testing into every program.
package memory

import (
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/util/vfsutil"
	"github.com/ncruces/go-sqlite3/vfs"
)

const prefix = "ownerdb-memory:"

var unnamed atomic.Uint64

// Hold keeps the database called name, or with "" a new one that has no name,
// until both the closer and the database's last connection are closed. It
// returns the file name under which a [Wrap] VFS opens the database.
func Hold(name string) (path string, _ io.Closer) {
	path = namedPath(name)
	if name == "" {
		path = prefix + strconv.FormatUint(unnamed.Add(1), 10)
	}
	return path, &file{db: open(path)}
}

// Exists reports whether anyone holds the database called name.
func Exists(name string) bool {
	mu.Lock()
	defer mu.Unlock()
	return databases[namedPath(name)] != nil
}

func namedPath(name string) string { return prefix + "/" + name }

// Wrap returns a VFS that serves the names made by [Hold], and leaves attached
// and temporary files to base.
func Wrap(base vfs.VFS) vfs.VFS { return layer{base} }

type layer struct{ vfs.VFS }

func (l layer) OpenFilename(name *vfs.Filename, flags vfs.OpenFlag) (vfs.File, vfs.OpenFlag, error) {
	path := name.String()
	switch ours := strings.HasPrefix(path, prefix); {
	case ours && flags&vfs.OPEN_MAIN_DB != 0:
		// With OPEN_MEMORY, SQLite keeps the journal to itself unless it is told otherwise.
		return &file{db: open(path)}, flags | vfs.OPEN_MEMORY, nil
	case ours && flags&vfs.OPEN_WAL != 0:
		return nil, flags, sqlite3.CANTOPEN
	case ours:
		return newJournal(), flags, nil
	}
	f, outFlags, err := vfsutil.WrapOpenFilename(l.VFS, name, flags)
	if err == nil && flags&vfs.OPEN_MAIN_JOURNAL != 0 {
		f = attachedJournal{f}
	}
	return f, outFlags, err
}

func (l layer) Delete(name string, syncDir bool) error {
	if strings.HasPrefix(name, prefix) {
		return nil
	}
	return l.VFS.Delete(name, syncDir)
}

func (l layer) Access(name string, flags vfs.AccessFlag) (bool, error) {
	if strings.HasPrefix(name, prefix) {
		return false, nil
	}
	return l.VFS.Access(name, flags)
}

func (l layer) FullPathname(name string) (string, error) {
	if strings.HasPrefix(name, prefix) {
		return name, nil
	}
	return l.VFS.FullPathname(name)
}

var (
	mu        sync.Mutex // guards databases and each one's files
	databases = map[string]*database{}
)

func open(path string) *database {
	mu.Lock()
	defer mu.Unlock()
	db := databases[path]
	if db == nil {
		db = &database{path: path}
		db.committed.Store(&image{})
		databases[path] = db
	}
	db.files++
	return db
}

func (db *database) close() {
	mu.Lock()
	defer mu.Unlock()
	if db.files--; db.files == 0 {
		delete(databases, db.path)
	}
}
