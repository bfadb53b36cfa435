// Package proc identifies processes, for naming owners and for signals. It never decides whether a file is in use.
package proc

import (
	"errors"
	"os"
	"sync"
)

// ErrGone says that a process has ended. Any other error leaves that open.
var ErrGone = errors.New("process has ended")

// An ID names a process for good, within one pid namespace and boot: a recycled pid has another start.
type ID struct {
	PID   int
	Start uint64 // in the system's own unit; 0 if unknown
}

// Info describes a running process.
type Info struct {
	ID
	Parent int
}

// A Place is where a pid has its meaning.
type Place struct {
	Boot      [16]byte // differs between kernels
	Namespace uint64   // the pid namespace, on Linux
}

// Me describes this process.
type Me struct {
	ID
	Place
	UID        int
	Host       string
	Executable string
}

// Self describes this process.
var Self = sync.OnceValue(func() Me {
	me := Me{PID: os.Getpid(), Start: ownStart(), Place: here(), UID: os.Geteuid()}
	me.Host, _ = os.Hostname()
	me.Executable, _ = os.Executable()
	return me
})

// Gone reports whether the process has certainly ended.
func (id ID) Gone() bool {
	info, err := Lookup(id.PID)
	return errors.Is(err, ErrGone) || err == nil && id.Start != 0 && info.Start != id.Start
}

// Find returns a handle that can reach this process only: a pidfd on Linux, a process handle on Windows.
// macOS has neither, so there the pid could be reused between Find and a signal.
func (id ID) Find() (*os.Process, error) {
	if id.PID <= 0 {
		return nil, ErrGone
	}
	p, err := os.FindProcess(id.PID)
	if err != nil {
		if id.Gone() {
			err = ErrGone
		}
		return nil, err
	}
	// The start time is read after the handle is taken, so it is the handle's process that has it.
	info, err := Lookup(id.PID)
	if err == nil && info.ID != id {
		err = ErrGone
	}
	if err != nil {
		_ = p.Release()
		return nil, err
	}
	return p, nil
}

// Descends reports whether id is ancestor itself, or runs below it.
func Descends(id, ancestor ID) bool {
	const deepest = 1000 // Windows keeps the pid of a parent that has ended, so there may be a loop
	pid := id.PID
	for range deepest {
		info, err := Lookup(pid)
		if err != nil || info.ID == ancestor {
			return err == nil
		}
		pid = info.Parent
	}
	return false
}

// Descendants returns the processes below root, parents first, and none unless root is certainly running.
func Descendants(root ID) []ID {
	if info, err := Lookup(root.PID); err != nil || info.ID != root {
		return nil
	}
	children := map[int][]ID{}
	for _, info := range all() {
		children[info.Parent] = append(children[info.Parent], info.ID)
	}
	family := []ID{root}
	for i := 0; i < len(family); i++ {
		parent := family[i]
		for _, child := range children[parent.PID] {
			if child.Start >= parent.Start { // Windows keeps the pid of a parent that has ended
				family = append(family, child)
			}
		}
		delete(children, parent.PID)
	}
	return family[1:]
}
