// Package vfs is the SQLite VFS "ownerdb", for programs that use github.com/ncruces/go-sqlite3 directly.
// A database that is opened through it is claimed until it is closed, so ownerdb's cleanup leaves it alone.
//
//	import _ "github.com/ownerdb/ownerdb/vfs"
//
//	conn, err := sqlite3.Open("file:app.db?vfs=ownerdb&_owner=web&_owner_lifetime=14d")
//
// [Options] lists the URI keys. Reads check nothing. A commit first checks that the
// database still has its name, and the files beside the database get its permissions.
// Programs that use database/sql want package ownerdb instead.
package vfs

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/util/vfsutil"
	engine "github.com/ncruces/go-sqlite3/vfs"

	"github.com/ownerdb/ownerdb/internal/osfile"
)

// Name is the name under which importing this package registers the VFS.
const Name = "ownerdb"

func init() { engine.Register(Name, Wrap(engine.Find(""))) }

// Wrap returns a VFS that claims each database and then opens it with base, which may encrypt it.
// Register the result under a name of your own. Databases that base keeps in memory are not claimed.
//
// A database is owned when its URI has a vfs key. One that merely inherits the VFS,
// through ATTACH or VACUUM INTO, is a guest.
func Wrap(base engine.VFS) engine.VFS { return newWrapper(base) }

type wrapper struct {
	engine.VFS
	onDisk func() bool
	owner  *Owner // nil: each URI speaks for itself

	justResolved atomic.Pointer[string] // see resolve
}

func newWrapper(base engine.VFS) *wrapper {
	return &wrapper{VFS: base, onDisk: sync.OnceValue(func() bool {
		found, _ := base.Access(string(filepath.Separator), engine.ACCESS_EXISTS)
		return found
	})}
}

// opening holds the names that a wrapper is passing to its base, so that a wrapper below does not claim again.
var opening sync.Map

// FullPathname tries again where the engine finds the file, and then fails because cleanup has just removed it.
func (w *wrapper) FullPathname(name string) (path string, err error) {
	if w.isResolved(name) {
		w.justResolved.Store(&name)
		return name, nil
	}
	const tries = 5 // each failure takes a creation and a removal within microseconds
	for range tries {
		if path, err = w.fullPathname(name); !errors.Is(err, fs.ErrNotExist) {
			return path, err
		}
	}
	if w.owner != nil { // its folder may be gone
		if lost := w.owner.lost(); lost != nil {
			return "", cannotOpen(lost)
		}
	}
	return path, err
}

// isResolved reports whether name is a full path without symbolic links, in less time than the engine would take.
func (w *wrapper) isResolved(name string) bool {
	if !w.plain() || !filepath.IsAbs(name) || runtime.GOOS == "windows" {
		return false
	}
	if w.owner != nil && w.owner.holdsAt(name) {
		return true
	}
	resolved, err := osfile.Resolve(name)
	return err == nil && resolved == name
}

// resolve returns a database's path without symbolic links. Usually FullPathname has just found that it has none.
func (w *wrapper) resolve(path string) (string, error) {
	if just := w.justResolved.Swap(nil); just != nil && *just == path {
		return path, nil
	}
	return osfile.Resolve(path)
}

// plain reports whether the VFS underneath is the engine's own, which uses the system's files as they are.
func (w *wrapper) plain() bool { return w.VFS == engine.Find("") }

// Open serves temporary files. The engine opens everything else with OpenFilename.
func (w *wrapper) Open(name string, flags engine.OpenFlag) (engine.File, engine.OpenFlag, error) {
	if name != "" {
		return nil, flags, sqlite3.CANTOPEN
	}
	return vfsutil.WrapOpen(w.VFS, name, flags)
}

func (w *wrapper) OpenFilename(name *engine.Filename, flags engine.OpenFlag) (engine.File, engine.OpenFlag, error) {
	if flags&(engine.OPEN_MAIN_JOURNAL|engine.OPEN_WAL) != 0 {
		if db, owned := vfsutil.UnwrapFile[*file](name.DatabaseFile()); owned {
			return w.openCompanion(db, name, flags)
		}
	}
	if flags&engine.OPEN_SUPER_JOURNAL != 0 && flags&engine.OPEN_CREATE != 0 {
		if like := narrowest(connectionOf(name)); like != nil {
			if _, err := createCompanion(name.String(), *like, nil); err == nil {
				flags &^= engine.OPEN_EXCLUSIVE
			}
		}
	}
	if name == nil || flags&engine.OPEN_MAIN_DB == 0 || flags&(engine.OPEN_DELETEONCLOSE|engine.OPEN_MEMORY) != 0 {
		return vfsutil.WrapOpenFilename(w.VFS, name, flags)
	}
	if _, claimed := opening.LoadOrStore(name, true); claimed {
		return vfsutil.WrapOpenFilename(w.VFS, name, flags)
	}
	defer opening.Delete(name)

	query := name.URIParameters()
	options, err := ParseOptions(query)
	if err != nil {
		return nil, flags, cannotOpen(err)
	}
	attached := !options.Guest && !query.Has("vfs")
	options.Guest = options.Guest || attached
	path := name.String()
	if !w.onDisk() {
		base, outFlags, err := vfsutil.WrapOpenFilename(w.VFS, name, flags)
		if _, statErr := os.Stat(path); err != nil || statErr != nil || outFlags&engine.OPEN_MEMORY != 0 {
			return base, outFlags, err
		}
		base.Close() // it is a file after all, and is opened again under a claim
	}

	access := accessFor(flags)
	owner := w.owner
	if owner == nil || options.Guest {
		if owner != nil {
			options.Label, options.Wait = owner.options.Label, owner.options.Wait
		}
		owner = borrow(ownerKey{path, options, access&osfile.Write != 0, attached})
	}
	f := &file{owner: owner, connection: connectionOf(name)}
	var baseErr error
	f.claim, err = owner.join(context.Background(), wanted{path, w.resolve, access, narrowest(f.connection)}, func(c *holding) error {
		if c.unwritable {
			flags = readOnly(flags)
		}
		flags &^= engine.OPEN_CREATE | engine.OPEN_EXCLUSIVE // the claim has; a file that is created now would not be owned
		f.File, flags, baseErr = vfsutil.WrapOpenFilename(w.VFS, name, flags)
		return baseErr
	})
	if err == nil {
		f.shm, f.readOnly = vfsutil.WrapSharedMemory(f.File), flags&engine.OPEN_READONLY != 0
		f.reader = w.readerOf(f.File, &f.claim.pages)
		f.addToConnection()
		return f, flags, nil
	}
	owner.giveBack()
	if baseErr != nil {
		return nil, flags, baseErr
	}
	if f.File != nil {
		_ = closeGently(f.File) // err is the cause
	}
	return nil, flags, cannotOpen(err)
}

// ErrOtherDriver refuses a database in WAL mode that this process has open through mattn/go-sqlite3,
// modernc.org/sqlite or another build of C SQLite. Find it with [errors.Is].
var ErrOtherDriver = errors.New("this process has the database open in WAL mode through another SQLite driver, " +
	"such as mattn/go-sqlite3 or modernc.org/sqlite, which would lose its locks; use one driver for it, or close the other first")

func accessFor(flags engine.OpenFlag) osfile.Access {
	access := osfile.Read
	if flags&engine.OPEN_READWRITE != 0 {
		access |= osfile.Write
	}
	if flags&engine.OPEN_CREATE != 0 {
		access |= osfile.Create
	}
	return access
}

// cannotOpen wraps err in the only form that the engine hands on to its caller.
func cannotOpen(err error) error {
	return engine.SystemError(err, sqlite3.CANTOPEN)
}
