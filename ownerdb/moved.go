package ownerdb

import (
	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/util/vfsutil"
	sqlitevfs "github.com/ncruces/go-sqlite3/vfs"
)

// An ownedFile is a database that package vfs has opened.
type ownedFile interface {
	sqlitevfs.FileHasMoved
	KnownMoved() bool
	Identity() any
	WALIndex() uint32
	SpareWAL(cut, longest int64)
}

// fileOf returns the file of a schema, or nil if it has none that is owned.
func (c *conn) fileOf(schema string) ownedFile {
	if c.engine.Filename(schema).String() == "" {
		return nil
	}
	pointer, _ := c.engine.FileControl(schema, sqlite3.FCNTL_FILE_POINTER)
	file, _ := pointer.(sqlitevfs.File)
	owned, _ := vfsutil.UnwrapFile[ownedFile](file)
	return owned
}

// outdated reports whether the connection's database is known to have lost its name.
func (c *conn) outdated() bool { return c.main != nil && c.main.KnownMoved() }

// movedError names the database behind READONLY_DBMOVED, since the engine
// passes on only the code. It may be an attached one.
func (c *conn) movedError() error {
	schema := "main"
	for i := 0; c.engine.DBName(i) != ""; i++ {
		if file := c.fileOf(c.engine.DBName(i)); file != nil && file.KnownMoved() {
			schema = c.engine.DBName(i)
			break
		}
	}
	cause := &MovedError{Path: c.engine.Filename(schema).String()}
	err := newError(sqlite3.READONLY_DBMOVED, cause.Error())
	err.cause = cause
	return err
}
