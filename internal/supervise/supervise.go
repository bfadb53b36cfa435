// Package supervise runs a command on whose behalf locks are held.
package supervise

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/ownerdb/ownerdb/internal/backoff"
	"github.com/ownerdb/ownerdb/internal/proc"
)

// Grace is the time between asking a process to end and ending it.
const Grace = 5 * time.Second

// A Child is a running command.
type Child struct {
	cmd   *exec.Cmd
	id    proc.ID
	untie func()
}

// Start starts cmd so that it never runs without the locks on the files in inherit: on Unix it inherits them,
// and on Windows, where it cannot, it ends if this process is killed. No other command inherits them.
func Start(cmd *exec.Cmd, inherit ...*os.File) (*Child, error) {
	if err := startWith(cmd, slices.DeleteFunc(inherit, func(f *os.File) bool { return f == nil })); err != nil {
		return nil, err
	}
	untie, err := tie(cmd.Process)
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return nil, err
	}
	info, _ := proc.Lookup(cmd.Process.Pid)
	return &Child{cmd, info.ID, untie}, nil
}

// Wait passes signals on until the child ends, and returns its exit code as a shell would.
// If ctx ends first, it stops the child and its descendants, and returns the context's cause.
func (c *Child) Wait(ctx context.Context, signals <-chan os.Signal) (int, error) {
	defer c.untie()
	done := make(chan error, 1)
	go func() { done <- c.cmd.Wait() }()
	for {
		select {
		case signal := <-signals:
			if !broadcast(signal) {
				_ = c.cmd.Process.Signal(signal)
			}
		case <-ctx.Done():
			Stop(c.cmd.Process, c.id, func() bool { return len(done) > 0 })
			return 0, fmt.Errorf("stopped %s: %w", c.cmd.Args[0], context.Cause(ctx))
		case err := <-done:
			if c.cmd.ProcessState == nil {
				return 0, err
			}
			if status := c.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
				return 128 + int(status.Signal()), nil
			}
			return c.cmd.ProcessState.ExitCode(), nil
		}
	}
}

// Stop asks a process to end, and after [Grace] ends it. It does the same to its descendants, because behind a
// launcher such as npx it is a grandchild that has the database. ended reports whether the process itself has.
func Stop(root *os.Process, id proc.ID, ended func() bool) {
	descendants := func() []proc.ID {
		return slices.DeleteFunc(proc.Descendants(id), func(d proc.ID) bool { return proc.HelpedBy(d.PID) != 0 })
	}
	tree := descendants()
	signalAll := func(send func(*os.Process) error) {
		_ = send(root)
		for _, id := range tree {
			if p, err := id.Find(); err == nil {
				_ = send(p)
				_ = p.Release()
			}
		}
		var timer backoff.Timer
		alive := func(id proc.ID) bool { return !id.Gone() }
		for (!ended() || slices.ContainsFunc(tree, alive)) && timer.Pause(context.Background(), Grace) {
		}
	}
	signalAll(Terminate)
	tree = append(tree, descendants()...)
	signalAll((*os.Process).Kill)
}
