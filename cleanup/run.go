package cleanup

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"time"

	"github.com/ownerdb/ownerdb/internal/claim"
	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/proc"
	"github.com/ownerdb/ownerdb/internal/proxy"
	"github.com/ownerdb/ownerdb/internal/sidecar"
	"github.com/ownerdb/ownerdb/internal/supervise"
)

// ReadyFileKey is the environment variable that names the file by whose creation a command reports readiness.
const ReadyFileKey = proxy.ReadyFileKey

// Why [Run] stopped a command.
var (
	ErrNeverReady = proxy.ErrNeverReady
	ErrParentGone = proxy.ErrParentGone
)

// RunOptions are the options of [Run].
type RunOptions struct {
	// Label names the owner, in at most 128 bytes. The default is the command's name,
	// and for an interpreter also that of its script.
	Label    string
	Lifetime Lifetime
	// NamesNone says that a zero Lifetime is meant as "none", which no other owner may shorten, and is not just left out.
	NamesNone bool
	Singleton bool
	// ReadyWithin, if set, stops a command that has not created the file named in [ReadyFileKey] in time.
	ReadyWithin time.Duration
	// TiedToParent stops the command when this process's parent, or the client behind its wrappers, is gone.
	TiedToParent bool
	// Signals, if set, are passed on to the command.
	Signals <-chan os.Signal
}

// Run runs cmd as the owner of the database at path, and returns its exit code, or 128 plus the number of the
// signal that ended it. Neither the database nor its folder need exist yet. The database stays owned while cmd
// lives, even if this process is killed. Cancelling ctx stops cmd.
func Run(ctx context.Context, path string, cmd *exec.Cmd, options RunOptions) (int, error) {
	if cmd.Err != nil {
		return 0, cmd.Err
	}
	if options.Lifetime.Kind > lifetime.Keep {
		return 0, errors.New("the Lifetime is out of range")
	}
	owning := claim.Options{
		Label:     cmp.Or(options.Label, proxy.DefaultLabel(append([]string{cmd.Path}, cmd.Args[min(1, len(cmd.Args)):]...))),
		Singleton: options.Singleton, ReadyWithin: options.ReadyWithin, TiedToParent: options.TiedToParent,
	}
	if options.Lifetime != (Lifetime{}) || options.NamesNone {
		owning.Lifetime = options.Lifetime.String()
	}
	held, err := proxy.Take(ctx, path, 0, sidecar.RoleRun, owning)
	if err != nil {
		return 0, err
	}
	if held.ReadyFile != "" {
		cmd.Env = append(cmd.Environ(), ReadyFileKey+"="+held.ReadyFile)
	}
	child, err := supervise.Start(cmd, held.Inheritable())
	if err != nil {
		held.Abandon()
		return 0, err
	}
	defer held.Release()
	held.Update(func(s *sidecar.Stamp) { s.Adopt(cmd.Process.Pid) })

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	held.Watch(stop)
	if options.TiedToParent {
		go func() {
			select {
			case <-proc.ParentGone(ctx):
				stop(ErrParentGone)
			case <-ctx.Done():
			}
		}()
	}
	return child.Wait(ctx, options.Signals)
}
