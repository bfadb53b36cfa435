//go:build !linux

package proc

import "os"

func ownStart() uint64 {
	info, _ := Lookup(os.Getpid())
	return info.Start
}

// Inside returns the pid and the place by which a process knows itself.
func Inside(pid int) (int, Place) { return pid, Self().Place }

// Only Linux shows what another process reads from.
func sharesInputPipe(int, int) bool { return false }
