package vfs

import (
	"reflect"
	"sync"

	engine "github.com/ncruces/go-sqlite3/vfs"

	"github.com/ownerdb/ownerdb/internal/osfile"
)

// A database that a connection creates beside its first, through ATTACH, VACUUM INTO or a backup,
// is filled from that one. So it is created no wider than that one.

// firstFiles has the first open *file of each connection, by connectionOf.
var firstFiles sync.Map

// connectionOf tells which connection is opening name. The engine says so only once the file exists,
// which is too late, but each name points to its connection's instance of SQLite.
func connectionOf(name *engine.Filename) uintptr {
	return reflect.ValueOf(name).Elem().FieldByName("wrp").Pointer()
}

// original describes the connection's first database, or returns nil if it has none.
func original(connection uintptr) *osfile.Info {
	first, ok := firstFiles.Load(connection)
	if !ok {
		return nil
	}
	info, _ := first.(*file).claim.stat()
	return &info
}
