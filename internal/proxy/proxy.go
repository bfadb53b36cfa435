// Package proxy holds a claim on behalf of another process: the command behind "ownerdb run", or a program in
// Node or Python. That process opens the database itself, so the claim has to notice when the file appears.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/ownerdb/ownerdb/internal/claim"
	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
	"github.com/ownerdb/ownerdb/internal/supervise"
	"github.com/ownerdb/ownerdb/owner"
)

// ReadyFileKey is the environment variable that names the file by whose creation a command reports readiness.
const ReadyFileKey = "OWNERDB_READY_FILE"

// Why a process must stop.
var (
	ErrNeverReady = errors.New("it never reported readiness")
	ErrParentGone = errors.New("the process that started it is gone")
)

// A Claim is a published claim. It is safe for concurrent use.
type Claim struct {
	// ReadyFile is the file that a command behind run creates when it is ready, or "" if it need not.
	ReadyFile string

	mu          sync.Mutex
	claim       *claim.Claim // nil once it has ended
	readyWithin time.Duration
	readyBy     time.Time // zero once it is ready
	timer       *time.Timer

	path  string
	ended chan struct{} // made by OnAsked
}

// Take claims the database at path for a process, or with pid 0 for this one. Neither the database nor its folder
// need exist. The readiness deadline counts from when the claim is granted.
func Take(ctx context.Context, path string, pid int, role sidecar.Role, options claim.Options) (*Claim, error) {
	request, err := options.Request()
	if err != nil {
		return nil, err
	}
	if !options.Guest {
		request.Role = role
	}
	request.Process, request.Verify, request.MayBeMissing = pid, true, request.Role != sidecar.RoleGuest
	if path == "" || path == ":memory:" || strings.HasPrefix(path, "file:") || os.IsPathSeparator(path[len(path)-1]) {
		return nil, fmt.Errorf("%q is no database file", path)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is no database file", path)
	} else if err != nil && request.MayBeMissing {
		if err := claim.MakeFolder(ctx, path, request.Wait); err != nil {
			return nil, err
		}
	}
	if path, err = osfile.Resolve(path); err != nil {
		return nil, err
	}
	c := &Claim{readyWithin: options.ReadyWithin, path: path}
	if err := c.acquire(ctx, path, request); err != nil {
		return nil, err
	}
	c.claim.Lend()
	if role == sidecar.RoleRun && options.ReadyWithin > 0 {
		dir, err := os.MkdirTemp("", "ownerdb-ready-")
		if err != nil {
			c.Abandon()
			return nil, err
		}
		c.ReadyFile = filepath.Join(dir, "ready")
	}
	return c, nil
}

// acquire takes the claim. A client that reconnects may start its new server before the old one has gone,
// so a singleton that is not serving is waited for.
func (c *Claim) acquire(ctx context.Context, path string, request claim.Request) (err error) {
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if c.readyWithin > 0 {
			c.readyBy = time.Now().Add(c.readyWithin)
		}
		request.ReadyBy = c.readyBy
		c.claim, err = claim.Take(ctx, path, request)
		refusal, refused := errors.AsType[*owner.SingletonError](err)
		if !refused || refusal.Holder.Status == sidecar.Ready || request.Wait <= 0 {
			return err
		}
		patience := request.Wait
		if refusal.Holder.Status != sidecar.Starting { // it is being stopped, or its helper is about to release
			patience += 2 * supervise.Grace
		}
		if time.Since(start) > patience || ctx.Err() != nil {
			return err
		}
	}
}

// with calls f with the claim, unless it has ended.
func (c *Claim) with(f func(*claim.Claim)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.claim != nil {
		f(c.claim)
	}
}

// Inheritable returns the file that has the claim's locks, for a command to inherit. The claim still closes it.
func (c *Claim) Inheritable() (f *os.File) {
	c.with(func(held *claim.Claim) { f = held.Inheritable() })
	return f
}

// Update changes the stamp. A failure is ignored: a stamp describes the owner, and its lock is what protects.
func (c *Claim) Update(change func(*sidecar.Stamp)) {
	c.with(func(held *claim.Claim) { _ = held.Update(change) })
}

// Watch keeps the claim on the file that its path names, until it ends. If the readiness deadline passes,
// it calls stop, which must not block.
func (c *Claim) Watch(stop func(why error)) {
	// Most programs create their database at once, so the looks start close together.
	pause := 5 * time.Millisecond
	nextPause := func() time.Duration {
		if pause = min(pause+pause/4, time.Second); c.claim.Pin() != nil {
			pause = time.Second
		}
		if !c.readyBy.IsZero() {
			return min(pause, 50*time.Millisecond)
		}
		return pause
	}
	look := func(held *claim.Claim) {
		held.Follow()
		if !c.readyBy.IsZero() {
			c.checkReadiness(stop)
		}
		c.timer.Reset(nextPause())
	}
	c.with(func(*claim.Claim) { c.timer = time.AfterFunc(nextPause(), func() { c.with(look) }) })
}

func (c *Claim) checkReadiness(stop func(why error)) {
	if _, err := os.Lstat(c.ReadyFile); err == nil {
		c.markReady(c.claim)
	} else if time.Now().After(c.readyBy) {
		c.readyBy = time.Time{}
		stop(fmt.Errorf("%w within %s", ErrNeverReady, lifetime.FormatDuration(c.readyWithin)))
	}
}

// Ready ends the readiness deadline.
func (c *Claim) Ready() { c.with(c.markReady) }

func (c *Claim) markReady(held *claim.Claim) {
	if !c.readyBy.IsZero() {
		c.readyBy = time.Time{}
		_ = held.Update(func(s *sidecar.Stamp) { s.Ready = true })
	}
}

// Release ends the claim. The process must have made its last write: a later one looks like a stranger's.
func (c *Claim) Release() {
	c.end(func(held *claim.Claim) {
		held.Follow() // the database may have been made since the last look
		held.Release()
	})
}

// Abandon ends the claim of a command that could not be started, and takes back the lifetime that it set.
func (c *Claim) Abandon() { c.end((*claim.Claim).Abandon) }

func (c *Claim) end(how func(*claim.Claim)) {
	c.with(func(held *claim.Claim) {
		if c.timer != nil {
			c.timer.Stop()
		}
		if c.ReadyFile != "" {
			_ = os.RemoveAll(filepath.Dir(c.ReadyFile))
		}
		if c.ended != nil {
			close(c.ended)
		}
		how(held)
		c.claim = nil
	})
}
