//go:build unix

package supervise

import (
	"io"
	"os"
	"os/exec"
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

// A witness tells a signal that the terminal has sent to the whole process group, and so to the child too,
// from one that was sent to this process alone. Go does not say who sent a signal. So a shell waits in the
// same group, and ends with 0 if it is signalled too.
type witness struct {
	shell *exec.Cmd // nil without a terminal or a shell
	input io.Closer
}

func (w *witness) start() {
	if _, err := unix.IoctlGetInt(0, unix.TIOCGPGRP); err != nil {
		return
	}
	shell := exec.Command("/bin/sh", "-c", "trap 'exit 0' INT QUIT; read line; exit 1")
	shell.Dir, shell.Env = "/", []string{}
	if input, err := shell.StdinPipe(); err == nil && shell.Start() == nil {
		w.shell, w.input = shell, input
	}
}

// stop ends the shell, and reports whether it is known to have had no signal.
func (w *witness) stop() (spared bool) {
	if w.shell == nil {
		return false
	}
	w.input.Close()
	_ = w.shell.Process.Signal(syscall.SIGCONT) // it may have been stopped with the group
	_ = w.shell.Wait()
	spared, w.shell = w.shell.ProcessState.ExitCode() == 1, nil
	return spared
}

// broadcast reports whether the terminal has sent the signal to the child already.
func (w *witness) broadcast(signal os.Signal) bool {
	if signal != syscall.SIGINT && signal != syscall.SIGQUIT && signal != syscall.SIGWINCH {
		return false
	}
	foreground, err := unix.IoctlGetInt(0, unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	if signal != syscall.SIGWINCH {
		defer w.start()
		if w.stop() {
			return false
		}
	}
	return err == nil && foreground == own
}

func tie(*os.Process) (untie func(), err error) { return func() {}, nil }
