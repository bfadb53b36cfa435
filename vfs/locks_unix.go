//go:build linux || darwin

package vfs

import (
	"bytes"
	"database/sql"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/util/vfsutil"
	engine "github.com/ncruces/go-sqlite3/vfs"
	"golang.org/x/sys/unix"

	"github.com/ownerdb/ownerdb/internal/inuse"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/text"
)

// The engine's locks belong to an open file. Those of C SQLite, and so of mattn's and modernc's drivers, are
// POSIX locks: they belong to the process, and all end when it closes any descriptor of the file.
//
// With a rollback journal, the two kinds work side by side if a connection closes only while the process has
// no POSIX lock on its file. In WAL mode they cannot: the engine closes the -shm file by itself, and takes
// a -shm file that only this process has locked for one that nobody uses.

// descriptorOf finds the descriptor under one of the engine's files, or under its -shm file.
func descriptorOf(f any) (d osfile.Descriptor, open bool) {
	for {
		switch layer := f.(type) {
		case interface{ Fd() uintptr }:
			fd := layer.Fd()
			return osfile.Descriptor(fd), fd != ^uintptr(0)
		case engine.FileUnwrap:
			f = layer.Unwrap()
		default:
			return 0, false
		}
	}
}

// posixLocks reports whether SQLite has the file locked, and whether a POSIX lock of this process shows.
// The kernel names one lock at a time, so a shared one may lie hidden behind another's.
func posixLocks(d osfile.Descriptor) (locked, here bool) {
	for _, mode := range []osfile.Mode{osfile.Exclusive, osfile.Shared} {
		pid, blocked, _ := d.Blocker(inuse.SQLiteBytes, mode)
		if !blocked || pid == os.Getpid() {
			return locked || blocked, blocked
		}
		locked = true
	}
	return true, false
}

// otherDriver reports whether the program has another driver for SQLite. Only then are hidden locks worth a search.
func otherDriver() bool {
	return slices.ContainsFunc(sql.Drivers(), func(name string) bool {
		return strings.Contains(name, "sqlite") || strings.Contains(name, "libsql") || strings.Contains(name, "sqlcipher")
	})
}

// checkOtherDrivers refuses a database that this process has open in WAL mode with POSIX locks.
// It uses the pin, because a descriptor of the engine's could not be closed again.
func (c *holding) checkOtherDrivers(fresh bool) error {
	pin := c.Pin().Descriptor()
	locked, here := posixLocks(pin)
	if !here && (!locked || !fresh) {
		return nil
	}
	if _, err := osfile.Anywhere.Stat(c.resolved + "-shm"); err != nil {
		return nil
	}
	if here || hiddenPOSIXLock(pin) {
		return fmt.Errorf("%s: %w", text.Escape(c.resolved), ErrOtherDriver)
	}
	return nil
}

// hiddenPOSIXLock reports whether Linux lists a POSIX lock under one of this process's descriptors of a file.
func hiddenPOSIXLock(file osfile.Descriptor) bool {
	// The kernel gives out the lowest free descriptor, so this bounds the search.
	const fewDescriptors = 256
	if file >= fewDescriptors || !otherDriver() {
		return false
	}
	info, _ := file.Stat()
	open, _, _ := osfile.Descriptors()
	return slices.ContainsFunc(open[info.ID], func(d osfile.Descriptor) bool {
		about, _ := os.ReadFile(fmt.Sprint("/proc/self/fdinfo/", d))
		return bytes.Contains(about, []byte(" POSIX "))
	})
}

// closeGently closes a database now, or as soon as that costs the process no POSIX lock.
func closeGently(f engine.File) error {
	d, open := descriptorOf(f)
	if !open {
		return f.Close()
	}
	_ = f.Unlock(engine.LOCK_NONE) // SQLite has, unless a panic stopped it
	if readyToClose(d) {
		return f.Close()
	}
	// These reach into the connection's memory, which is about to go.
	if mapper := vfsutil.WrapMemoryMapper(f); mapper != nil {
		mapper.Close()
	}
	if shm := vfsutil.WrapSharedMemory(f); shm != nil {
		shm.Close()
	}
	go func() {
		for !readyToClose(d) {
			time.Sleep(20 * time.Millisecond)
		}
		f.Close()
	}()
	return nil
}

// readyToClose reports whether d may be closed. Beside another driver it locks SQLite out until then if it can,
// since that driver may be about to lock the file.
func readyToClose(d osfile.Descriptor) bool {
	if otherDriver() && d.Lock(inuse.SQLiteBytes, osfile.Exclusive) == nil {
		return true
	}
	locked, here := posixLocks(d)
	return !locked || !here && !hiddenPOSIXLock(d)
}

// Lock tells a file system that has no locks to give from a lock that is held. The engine calls both "busy".
func (f *file) Lock(level engine.LockLevel) error {
	err := f.File.Lock(level)
	if err == nil {
		return nil
	}
	if d, open := descriptorOf(f.File); open {
		if _, _, cause := d.Blocker(inuse.SQLiteBytes, osfile.Shared); cause != nil {
			return engine.SystemError(cause, sqlite3.IOERR_LOCK)
		}
	}
	return err
}

// protect gives a WAL or -shm file a shared flock, as the claim gives the database, so that systemd-tmpfiles
// passes over it. It reports whether the file is open yet.
func (c *holding) protect(f any) bool {
	d, open := descriptorOf(f)
	if open && !osfile.MacOS && c.local() {
		_ = unix.Flock(int(d), unix.LOCK_SH|unix.LOCK_NB) // without it, the file is as safe as under C SQLite
	}
	return open
}
