package cleanup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/ownerdb/ownerdb/internal/claim"
	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/proc"
	"github.com/ownerdb/ownerdb/internal/sidecar"
	"github.com/ownerdb/ownerdb/internal/supervise"
)

// ReadyFileKey is the environment variable that names the file by whose creation a command reports readiness.
const ReadyFileKey = "OWNERDB_READY_FILE"

// Why [Run] stopped a command.
var (
	ErrNeverReady = errors.New("it never reported readiness")
	ErrParentGone = errors.New("the process that started it is gone")
)

// RunOptions are the options of [Run].
type RunOptions struct {
	// Label names the owner, in at most 128 bytes. The default is the command's name.
	Label     string
	Lifetime  Lifetime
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
	var readyFile string
	if options.ReadyWithin > 0 {
		dir, err := os.MkdirTemp("", "ownerdb-ready-")
		if err != nil {
			return 0, err
		}
		defer os.RemoveAll(dir)
		readyFile = filepath.Join(dir, "ready")
		cmd.Env = append(cmd.Environ(), ReadyFileKey+"="+readyFile)
	}
	if options.Label == "" {
		name := filepath.Base(cmd.Path)
		options.Label = name[:min(len(name), sidecar.MaxLabel)]
	}
	held, readyBy, err := claimFor(ctx, path, options)
	if err != nil {
		return 0, err
	}
	held.Lend()
	child, err := supervise.Start(cmd, held.Inheritable())
	if err != nil {
		held.Abandon()
		return 0, err
	}
	defer held.Release()
	defer held.Follow() // a short command may have made its database since the last look
	_ = held.Update(func(s *sidecar.Stamp) { s.Adopt(cmd.Process.Pid) })

	ctx, stop := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stop(nil)
	watcher.Go(func() { stop(watch(ctx, held, readyFile, readyBy, options)) })
	return child.Wait(ctx, options.Signals)
}

func claimFor(ctx context.Context, path string, options RunOptions) (held *claim.Claim, readyBy time.Time, err error) {
	if path == "" || options.ReadyWithin < 0 || options.Lifetime.Kind > lifetime.Keep {
		return nil, readyBy, errors.New("the path is empty, or ReadyWithin or Lifetime is out of range")
	}
	if err := sidecar.CheckLabel(options.Label); err != nil {
		return nil, readyBy, err
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() || os.IsPathSeparator(path[len(path)-1]) {
		return nil, readyBy, fmt.Errorf("%s is no database file", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, readyBy, err
	}
	if path, err = osfile.Resolve(path); err != nil {
		return nil, readyBy, err
	}
	if options.ReadyWithin > 0 {
		readyBy = time.Now().Add(options.ReadyWithin)
	}
	request := claim.Request{
		Role: sidecar.RoleRun, Label: options.Label, Singleton: options.Singleton,
		Wait: claim.DefaultWait, ReadyBy: readyBy, Tied: options.TiedToParent,
	}
	if options.Lifetime != (Lifetime{}) {
		request.Lifetime = (*lifetime.Lifetime)(&options.Lifetime)
	}
	held, err = claim.Take(ctx, path, request)
	return held, readyBy, err
}

// watch keeps the claim up to date until ctx ends, or returns why the command must stop.
func watch(ctx context.Context, held *claim.Claim, readyFile string, readyBy time.Time, options RunOptions) error {
	var parentGone <-chan struct{}
	if options.TiedToParent {
		parentGone = proc.ParentGone(ctx)
	}
	// Most commands open their database and report readiness at once, so the looks start close together.
	for pause := 5 * time.Millisecond; ; pause = min(pause+pause/4, time.Second) {
		if readyFile != "" {
			pause = min(pause, 50*time.Millisecond)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-parentGone:
			return ErrParentGone
		case <-time.After(pause):
		}
		held.Follow()
		if readyFile == "" {
			continue
		}
		if _, err := os.Lstat(readyFile); err == nil {
			readyFile = ""
			_ = held.Update(func(s *sidecar.Stamp) { s.Ready = true })
		} else if time.Now().After(readyBy) {
			return fmt.Errorf("%w within %s", ErrNeverReady, lifetime.FormatDuration(options.ReadyWithin))
		}
	}
}
