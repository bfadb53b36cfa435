package vfs

import (
	"io/fs"
	"reflect"
	"slices"
	"sync"

	engine "github.com/ncruces/go-sqlite3/vfs"

	"github.com/ownerdb/ownerdb/internal/osfile"
)

// A database that a connection creates through ATTACH, VACUUM INTO or a backup may be filled from any
// that the connection has open. So it is created no wider than any of them.

// openFiles has the []*file of each connection, by connectionOf. Only that connection uses its entry.
var openFiles sync.Map

// connectionOf tells which connection is opening name. The engine says so only once the file exists,
// which is too late, but each name points to its connection's instance of SQLite.
func connectionOf(name *engine.Filename) uintptr {
	return reflect.ValueOf(name).Elem().FieldByName("wrp").Pointer()
}

func filesOf(connection uintptr) []*file {
	entry, _ := openFiles.Load(connection)
	files, _ := entry.([]*file)
	return files
}

func (f *file) addToConnection() { openFiles.Store(f.connection, append(filesOf(f.connection), f)) }

func (f *file) removeFromConnection() {
	if rest := slices.DeleteFunc(filesOf(f.connection), func(other *file) bool { return other == f }); len(rest) > 0 {
		openFiles.Store(f.connection, rest)
	} else {
		openFiles.Delete(f.connection)
	}
}

// narrowest describes the connection's first database, with only the permissions that all of its databases give.
// It returns nil if the connection has none.
func narrowest(connection uintptr) *osfile.Info {
	var like *osfile.Info
	for _, f := range filesOf(connection) {
		info, err := f.claim.Pin().Stat() // the name may be another file's by now
		if err != nil {
			info.Mode = 0
		}
		if like == nil {
			like = &info
		}
		like.Mode &= info.Mode
		if info.GID != like.GID || accessList(f.claim.Pin()) != nil {
			like.Mode = withoutGroup(like.Mode)
		}
	}
	return like
}

// withoutGroup leaves a file's group only what everyone has.
func withoutGroup(mode fs.FileMode) fs.FileMode { return mode &^ (0o070 &^ (mode << 3)) }
