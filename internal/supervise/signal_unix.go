//go:build unix

package supervise

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Signals are those that a wrapper should pass on.
var Signals = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM,
	syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGWINCH,
}

// Terminate asks a process to end.
func Terminate(p *os.Process) error { return p.Signal(syscall.SIGTERM) }

// broadcast reports whether the terminal has sent the signal to the child already.
func broadcast(signal os.Signal) bool {
	if signal != syscall.SIGINT && signal != syscall.SIGQUIT && signal != syscall.SIGWINCH {
		return false
	}
	foreground, err := unix.IoctlGetInt(0, unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err == nil && foreground == own
}

func tie(*os.Process) (untie func(), err error) { return func() {}, nil }
