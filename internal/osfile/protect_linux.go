//go:build !likemacos

package osfile

import (
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// protected has the open files that have asked for protection. Only the first of each list needs the flock,
// and each further one would slow every close of that file, since the kernel then goes through them all.
var protected = struct {
	sync.Mutex
	byID map[ID][]*File
}{byID: map[ID][]*File{}}

// Protect keeps a shared flock on f's file, which has that id, until Unprotect or Close. That makes systemd-tmpfiles pass over it.
// It is for local file systems only: NFS and SMB turn it into a lock on every byte, which would stop SQLite's writers.
func (f *File) Protect(id ID) {
	if f.sys.protectedAs != (ID{}) {
		return
	}
	protected.Lock()
	defer protected.Unlock()
	files := protected.byID[id]
	if (len(files) > 0 || f.flock()) && id != (ID{}) {
		protected.byID[id], f.sys.protectedAs = append(files, f), id
	}
}

func (f *File) flock() bool { return unix.Flock(f.sys.fd, unix.LOCK_SH|unix.LOCK_NB) == nil }

// shareProtection gives f a flock of its own, for a child that inherits f and may outlast this process.
func (f *File) shareProtection() {
	if f.sys.protectedAs != (ID{}) {
		f.flock()
	}
}

// Unprotect undoes Protect for a file that stays open.
func (f *File) Unprotect() { f.unprotect(false) }

// unprotect hands the flock on if others still need it.
func (f *File) unprotect(closing bool) {
	id := f.sys.protectedAs
	if id == (ID{}) {
		return
	}
	protected.Lock()
	defer protected.Unlock()
	at := slices.Index(protected.byID[id], f)
	files := slices.Delete(protected.byID[id], at, at+1)
	if protected.byID[id] = files; len(files) == 0 {
		delete(protected.byID, id)
	} else if at == 0 {
		files[0].flock()
	}
	f.sys.protectedAs = ID{}
	if at == 0 && !closing || f.sys.file != nil { // a close drops it, unless a child has inherited f
		_ = unix.Flock(f.sys.fd, unix.LOCK_UN)
	}
}
