//go:build linux || darwin

package osfile

import (
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// C SQLite and its translations use POSIX locks, which belong to the process and all end when it closes
// any descriptor of the file. So ownerdb must not open and close a database that its own process uses.

// Own lists this process's descriptors of regular files at one moment.
type Own map[ID][]int

// ListOwn lists them now.
func ListOwn() Own {
	own := Own{}
	dir, err := OpenDir(ownDescriptors)
	if err != nil {
		return own
	}
	defer dir.Close()
	names, _ := dir.listable().Readdirnames(-1)
	for _, name := range names {
		if fd, err := strconv.Atoi(name); err == nil {
			if info, err := statAt(fd, ""); err == nil && info.Mode.IsRegular() {
				own[info.ID] = append(own[info.ID], fd)
			}
		}
	}
	return own
}

// Peek reports whether a listed descriptor still has the file open, and reads its first bytes through it.
func (o Own) Peek(id ID, head []byte) bool {
	for _, fd := range o[id] {
		if info, err := statAt(fd, ""); err == nil && info.ID == id {
			_, _ = unix.Pread(fd, head, 0)
			return true
		}
	}
	return false
}

// parked holds the descriptors that wait to be closed.
var parked sync.Map

// CloseGently closes f unless that could drop a POSIX lock of this process.
// Then f stays open, unlocked, until the risk has passed.
func (f *File) CloseGently() {
	f.UnlockAll()
	if f.harmless() {
		f.Close()
		return
	}
	parked.Store(f.sys.fd, true)
	go func() {
		for !f.harmless() {
			time.Sleep(20 * time.Millisecond)
		}
		parked.Delete(f.sys.fd)
		f.Close()
	}()
}

func (f *File) harmless() bool {
	// Under a lease nobody else has the file open, or can get it before the close is through.
	if f.leased || f.Lease() == nil {
		return true
	}
	other, err := getLock(f.sys.fd, unix.F_WRLCK, everything)
	if err != nil || other.Type == unix.F_UNLCK {
		return true
	}
	if int(other.Pid) == os.Getpid() {
		return false
	}
	// The kernel names one lock only, and ours may lie behind it.
	info, _ := f.Stat()
	for _, fd := range ListOwn()[info.ID] {
		if _, waiting := parked.Load(fd); fd != f.sys.fd && !waiting {
			return false
		}
	}
	return true
}
