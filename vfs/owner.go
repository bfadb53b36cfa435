package vfs

import (
	"context"
	"errors"
	"io/fs"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	engine "github.com/ncruces/go-sqlite3/vfs"

	"github.com/ownerdb/ownerdb/internal/claim"
	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// An Owner gives the connections of a pool one claim, which lasts until Close even while none is open.
// It is safe for concurrent use.
type Owner struct {
	options Options
	name    string // of its VFS; "" for an owner that only lasts as long as its files
	wrapper *wrapper
	key     ownerKey
	users   int // guarded by borrowedMu

	mu      sync.Mutex
	request claim.Request
	current *holding // the one that new connections join
	files   int
	closed  bool
}

// A holding is a claim, and counts the open files that share it. An owner has more than one only if its database was replaced.
type holding struct {
	*claim.Claim
	path  string // as the engine wrote it
	files int
	// unwritable is set if the database was asked for with write access and could only be had without.
	unwritable bool
}

var owners atomic.Uint64

// NewOwner returns an owner whose databases are opened by base, or with nil are the system's files, unencrypted.
// It claims nothing yet.
func NewOwner(base engine.VFS, options Options) (*Owner, error) {
	request, err := claim.Options(options).Request()
	if err != nil {
		return nil, err
	}
	if request.Plain = base == nil; request.Plain {
		base = engine.Find("")
	}
	o := &Owner{options: options, request: request, wrapper: newWrapper(base)}
	o.name = Name + "-" + strconv.FormatUint(owners.Add(1), 10)
	o.wrapper.owner = o
	engine.Register(o.name, o.wrapper)
	return o, nil
}

// VFS returns the name to give as the vfs key of each connection's URI.
func (o *Owner) VFS() string { return o.name }

// Hold claims the database at path now, if it exists.
func (o *Owner) Hold(ctx context.Context, path string, readOnly bool) error {
	if !o.wrapper.onDisk() {
		return nil
	}
	path, err := osfile.Resolve(path)
	if err != nil {
		return nil // the first connection reports what is wrong with the path
	}
	if !family.Exists(path) {
		return nil
	}
	access := osfile.Write
	if readOnly {
		access = osfile.Read
	}
	if _, err = o.join(ctx, path, access, nil); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// join makes sure that the owner holds the database at path, and counts the file that open opens under that claim.
func (o *Owner) join(ctx context.Context, path string, access osfile.Access, open func(readOnly bool) error) (*holding, error) {
	start := time.Now()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return nil, errors.New("the owner has been closed")
	}
	c := o.current
	fresh := c == nil || !c.Covers() || c.path != path && !sameFile(c.path, path)
	if fresh {
		if c != nil && c.files == 0 { // it would stand in its successor's way as a singleton
			o.retire()
		}
		request := o.request
		request.Access = access
		request.Wait -= time.Since(start) // spent behind another connection that met the same fence
		if open != nil {
			request.Connections = 1
		}
		var err error
		if c, err = acquire(ctx, path, request); err != nil {
			return nil, err
		}
	}
	var err error
	if open != nil {
		err = open(c.unwritable)
	}
	if fresh && err == nil {
		err = c.Publish()
	}
	if err != nil {
		if fresh {
			c.Release()
		}
		return nil, err
	}
	if fresh {
		o.current = c
		if l := o.request.Lifetime; o.name != "" && l != nil && l.Expires() {
			o.request.LeaveLifetime = true // the pool has not declared a file that replaces this one short-lived
		}
	}
	if open != nil {
		c.files++
		o.files++
		if !fresh {
			c.recount()
		}
	}
	return c, nil
}

// acquire makes a read-only open a guest. Like SQLite's own VFSes, and unlike the engine's,
// it makes do with reading a file that cannot be written.
func acquire(ctx context.Context, path string, request claim.Request) (*holding, error) {
	resolved, err := osfile.Resolve(path)
	if err != nil {
		return nil, err
	}
	if request.Access == osfile.Read {
		request.Role = sidecar.RoleGuest
	}
	held, err := claim.Acquire(ctx, resolved, request)
	if err != nil && request.Access != osfile.Read && osfile.ReadOnly(err) {
		request.Access = osfile.Read
		if c, readErr := acquire(ctx, path, request); readErr == nil {
			c.unwritable = true
			return c, nil
		}
	}
	return &holding{Claim: held, path: path}, err
}

func sameFile(a, b string) bool {
	info, err := osfile.Anywhere.Stat(a)
	same, _ := osfile.Anywhere.Names(b, info.ID)
	return err == nil && same
}

func (c *holding) recount() { _ = c.Update(func(s *sidecar.Stamp) { s.Connections = c.files }) }

// leave is the end of a file that join counted.
func (o *Owner) leave(c *holding) {
	o.mu.Lock()
	defer o.mu.Unlock()
	c.files--
	o.files--
	switch {
	case c.files > 0 || c == o.current && o.name != "" && !o.closed:
		c.recount()
	case c == o.current:
		o.retire()
	default:
		c.Release()
	}
	o.unregister()
}

// retire releases the current claim, which has no files.
func (o *Owner) retire() {
	o.current.Release()
	o.current = nil
}

func (o *Owner) unregister() {
	if o.closed && o.files == 0 {
		engine.Unregister(o.name)
	}
}

// Ready records that the owner has come up, so that it is not taken for an orphan when ReadyWithin has passed.
func (o *Owner) Ready() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.request.ReadyBy = time.Time{}
	if o.current == nil {
		return nil
	}
	return o.current.Update(func(s *sidecar.Stamp) { s.Ready = true })
}

// Abandon is for a pool whose first connection has failed for good. If no file is open, it releases the claim
// and takes back the lifetime that it set and a sidecar that it created. A later open claims afresh.
func (o *Owner) Abandon() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.current != nil && o.files == 0 {
		o.current.Abandon()
		o.current = nil
		o.request.LeaveLifetime = false
	}
}

// Close refuses further opens. The claim ends now, or when the last file that is open under it closes.
func (o *Owner) Close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	if o.current != nil && o.current.files == 0 {
		o.retire()
	}
	o.unregister()
	return nil
}
