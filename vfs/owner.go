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
// If the database is replaced, new connections open its successor. If it is removed or moved, they fail
// with a [*MovedError]: an owner never creates its database a second time. It is safe for concurrent use.
type Owner struct {
	options Options
	name    string // of its VFS; "" for an owner that only lasts as long as its files
	wrapper *wrapper
	key     ownerKey
	users   int // guarded by borrowedMu

	listener claim.Listener

	mu       sync.Mutex
	request  claim.Request
	current  *holding // the one that new connections join
	lastPath string   // of the last database that a pool has had, which it never creates again
	files    int
	closed   bool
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
	resolved := func(path string) (string, error) { return path, nil }
	if _, err = o.join(ctx, wanted{path: path, resolve: resolved, access: access}, nil); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// wanted is a database that an owner is to hold.
type wanted struct {
	path    string
	resolve func(path string) (string, error) // follows its symbolic links
	access  osfile.Access
	like    *osfile.Info // if set, a database that is created is no wider than this
}

// join makes sure that the owner holds a database, and counts the file that open, if it is set, opens under that claim.
func (o *Owner) join(ctx context.Context, db wanted, open func(*holding) error) (*holding, error) {
	path, access := db.path, db.access
	start := time.Now()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return nil, errors.New("the owner has been closed")
	}
	c := o.current
	fresh := c == nil || !c.covers(path)
	if fresh {
		if o.lastPath != "" {
			if !family.Exists(path) {
				return nil, &MovedError{o.lastPath}
			}
			access &^= osfile.Create
		}
		if c != nil {
			if c.files == 0 {
				_ = o.retire() // the name has a database, so nothing is left behind
			} else if c.moved.Load() {
				c.MakeWay()
			}
		}
		request := o.request
		request.Access = access
		request.Wait -= time.Since(start) // spent behind another connection that met the same fence
		if open != nil {
			request.Connections = 1
		}
		resolved, err := db.resolve(path)
		if err != nil {
			return nil, err
		}
		if c, err = acquire(ctx, path, resolved, request, db.like); err != nil {
			return nil, err
		}
	}
	err := c.checkOtherDrivers(fresh)
	if open != nil && err == nil {
		err = open(c)
	}
	if fresh && err == nil {
		if err = c.Publish(); err == nil {
			err = c.clearCompanions()
		}
	}
	if err != nil {
		if fresh {
			c.Release()
		}
		return nil, err
	}
	if fresh {
		o.current = c
		if o.name != "" {
			o.lastPath = path
		}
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

// leave is the end of a file that join counted.
func (o *Owner) leave(c *holding) {
	o.mu.Lock()
	defer o.mu.Unlock()
	c.files--
	o.files--
	c.clearForSuccessor()
	switch {
	case c.files > 0 || c == o.current && o.name != "" && !o.closed:
		c.recount()
	case c == o.current:
		_ = o.retire() // SQLite passes on no error from a close
	default:
		_ = c.release()
	}
	o.unregister()
}

// retire releases the current claim, which has no files.
func (o *Owner) retire() error {
	c := o.current
	o.current = nil
	return c.release()
}

func (o *Owner) unregister() {
	if o.closed && o.files == 0 {
		engine.Unregister(o.name)
	}
}

// holdsAt reports whether path, just as it is written, is the full name of the database that the owner holds.
// It does not wait behind a connection that is waiting for a fence, since only join counts such time.
func (o *Owner) holdsAt(path string) bool {
	if !o.mu.TryLock() {
		return false
	}
	defer o.mu.Unlock()
	c := o.current
	return c != nil && path == c.resolved && c.covers(path)
}

// lost returns a [*MovedError] if the pool's database is no longer under its name.
func (o *Owner) lost() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.lastPath == "" || family.Exists(o.lastPath) {
		return nil
	}
	return &MovedError{o.lastPath}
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
		o.current.keepWAL(nil)
		o.current.Abandon()
		o.current, o.lastPath = nil, ""
		o.request.LeaveLifetime = false
	}
}

// Close refuses further opens. The claim ends now, or when the last file that is open under it closes.
// It returns a [*MovedError] if the database is gone from its name and has left commits behind in its WAL.
func (o *Owner) Close() (err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.listener.Stop()
	if o.current != nil && o.current.files == 0 {
		err = o.retire()
	}
	o.unregister()
	return err
}
