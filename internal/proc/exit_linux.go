package proc

import (
	"os"

	"golang.org/x/sys/unix"
)

// waitForExit waits on a pidfd, which becomes readable when the process has ended and closed its files.
func (id ID) waitForExit() {
	fd, err := unix.PidfdOpen(id.PID, 0)
	if err != nil {
		return
	}
	_ = unix.SetNonblock(fd, true) // so that Go's poller waits, and no thread does
	pidfd := os.NewFile(uintptr(fd), "pidfd")
	defer pidfd.Close()
	if conn, err := pidfd.SyscallConn(); err == nil {
		_ = conn.Read(func(uintptr) bool { return id.Gone() })
	}
}
