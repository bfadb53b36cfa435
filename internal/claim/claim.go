// Package claim is the opener's side of the protocol: it holds a database against cleanup, stamps the holder into
// the sidecar, and records the lifetime. The VFS, package owner and "ownerdb run" all claim through it.
package claim

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/ownerdb/ownerdb/internal/backoff"
	"github.com/ownerdb/ownerdb/internal/failpoint"
	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/inuse"
	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// DefaultWait is how long an opener waits for a fence unless it says otherwise.
const DefaultWait = 5 * time.Second

// A Request describes a claim.
type Request struct {
	Role  sidecar.Role // RoleOwner, RoleGuest or RoleRun
	Label string
	// Process, if not 0, is the pid of the process that the claim is held for. The stamp names it.
	Process int
	// Access is how the database is about to be opened.
	Access osfile.Access
	// MayBeMissing claims a database that does not exist yet, as RoleRun always does. See [Claim.Follow].
	MayBeMissing bool
	// Passive is for a guest whose open is no use of the database, such as a backup.
	Passive bool
	// Lifetime is the one that the owner names, or nil if it names none.
	Lifetime *lifetime.Lifetime
	// LeaveLifetime is for an owner that has no say in the lifetime of this file.
	LeaveLifetime bool
	Singleton     bool
	// Plain says that the database is not encrypted, so a file without SQLite's header gets no sidecar.
	Plain bool
	// Verify refuses a file that is no database, as RoleRun always does, where no SQLite is about to.
	Verify      bool
	Wait        time.Duration
	ReadyBy     time.Time
	Tied        bool
	Connections int
}

// A Claim keeps cleanup away from a database until it is released or its process ends.
// It is not safe for concurrent use.
type Claim struct {
	path    string
	request Request
	sidecar *sidecar.File
	slot    int   // 0: the spare byte, or no sidecar at all
	noSlot  error // why not
	pin     *osfile.File
	pinned  osfile.Info
	lent    bool // it keeps no pin; see Lend

	mountOnce sync.Once
	mount     osfile.Mount
	mountErr  error

	published bool
	stamp     sidecar.Stamp
	wish      wish           // what it told the header
	before    sidecar.Header // for Abandon
}

// Take is [Acquire] and [Claim.Publish] in one, for a caller that does not open the database in between.
func Take(ctx context.Context, path string, request Request) (*Claim, error) {
	c, err := Acquire(ctx, path, request)
	if err != nil {
		return nil, err
	}
	if err := c.Publish(); err != nil {
		c.Release()
		return nil, err
	}
	return c, nil
}

// Acquire takes the locks of a claim on the database at path, which has no symbolic links, and creates
// the file if the request says so. Then path names the same database until the claim is released.
// The caller opens the database, and then calls [Claim.Publish] or [Claim.Release].
//
// What only weakens the claim, such as a directory that cannot be written, is no error.
func Acquire(ctx context.Context, path string, request Request) (*Claim, error) {
	if request.Role == sidecar.RoleRun {
		request.MayBeMissing, request.Verify = true, true
	}
	if db, as := family.Split(path); request.Verify && as != family.HasDB && family.Exists(db) && !family.Exists(path) {
		return nil, fmt.Errorf("%s would be taken for part of the database %s; name that instead", path, db)
	}
	var timer backoff.Timer
	for first := true; ; first = false {
		c := &Claim{path: path, request: request}
		err := c.acquire(first)
		if err == nil {
			return c, nil
		}
		c.Release()
		// A holder may not have written its stamp yet. Wait briefly, so that the error can name it.
		const brief = backoff.Moment / 10
		limit := max(request.Wait, brief)
		switch {
		case errors.Is(err, sidecar.ErrSingleton):
			if holder, named := stampedHolder(path, func(s sidecar.Stamp) bool { return s.Singleton }); named {
				return nil, NewSingletonError(path, holder)
			}
			limit = brief
		case errors.Is(err, sidecar.ErrFenced):
			if !first && request.Wait < limit && fenceHolder(path).Role == sidecar.RoleFence {
				limit = request.Wait
			}
		case !errors.Is(err, sidecar.ErrMoved):
			return nil, err
		}
		switch {
		case timer.Pause(ctx, limit):
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(err, sidecar.ErrSingleton):
			return nil, NewSingletonError(path, soleHolder(ctx, path))
		default:
			return nil, NewFencedError(path, fenceHolder(path))
		}
	}
}

// checkBars returns [sidecar.ErrFenced] if path is barred. Unless the cause is a shortage, a directory that fails
// to answer is passed over, so that an odd file system above the database breaks no open.
func checkBars(path string) error {
	switch _, barred, doubt := sidecar.Barred(path); {
	case barred:
		return sidecar.ErrFenced
	case osfile.Shortage(doubt):
		return doubt
	}
	return nil
}

// acquire makes one attempt. A bar is raised before its directory is listed, and is looked for here after
// the lock is held: so either the fence finds this claim, or this claim finds the bar.
func (c *Claim) acquire(first bool) error {
	if !first { // do not disturb the fence that is being waited for
		if err := checkBars(c.path); err != nil {
			return err
		}
	}
	c.noSlot = c.holdSidecar()
	if errors.Is(c.noSlot, sidecar.ErrFenced) || errors.Is(c.noSlot, sidecar.ErrMoved) || osfile.Shortage(c.noSlot) {
		return c.noSlot
	}
	if err := checkBars(c.path); err != nil {
		return err
	}
	if c.request.Singleton && c.slot != 0 {
		if err := c.sidecar.LockSingleton(); err != nil {
			return err
		}
	}
	err := c.holdPin(c.request.Access)
	switch {
	case c.request.MayBeMissing && errors.Is(err, fs.ErrNotExist):
		if c.sidecar == nil || c.request.Singleton && c.slot == 0 {
			return fmt.Errorf("cannot own %s: %w", c.path, c.noSlot)
		}
		return nil
	case err != nil:
		return err
	case c.request.Verify && !c.isDatabase():
		return fmt.Errorf("%s is no database: it is not empty, has no SQLite header, and does not look encrypted", c.path)
	case c.sidecar == nil:
		return checkBars(c.path)
	}
	return nil
}

// holdSidecar locks a slot, or else the spare byte or nothing, and says why.
func (c *Claim) holdSidecar() error {
	f, err := c.openSidecar()
	if f == nil {
		return err
	}
	c.sidecar = f
	failpoint.At("claim.opened")
	noSlot := err
	if err = f.ReadHeader(); err == nil && noSlot == nil {
		if f.Content == sidecar.Newer {
			noSlot = sidecar.ErrNewer
		} else {
			c.slot, noSlot = f.TakeSlot()
		}
	}
	if errors.Is(noSlot, sidecar.ErrFenced) {
		return noSlot
	}
	if err == nil && noSlot != nil {
		if err = f.TakeSpare(0); errors.Is(err, sidecar.ErrFenced) {
			return err
		}
	}
	if err != nil {
		c.dropSidecar()
		return fmt.Errorf("%s: %w", c.path+sidecar.Suffix, err)
	}
	failpoint.At("claim.locked")
	if err := f.Confirm(); errors.Is(err, sidecar.ErrMoved) {
		return err
	}
	return noSlot
}

// openSidecar returns a file and an error if the sidecar can only be read.
func (c *Claim) openSidecar() (*sidecar.File, error) {
	var timer backoff.Timer
	for {
		f, err := sidecar.Open(osfile.Anywhere, c.path, osfile.Write)
		if errors.Is(err, fs.ErrNotExist) && c.request.Role != sidecar.RoleGuest {
			if f, err = c.createSidecar(); errors.Is(err, fs.ErrExist) {
				return nil, sidecar.ErrMoved
			}
			return f, err
		}
		if errors.Is(err, osfile.ErrBusy) { // a fence is asking who has it open
			return nil, sidecar.ErrFenced
		}
		if !osfile.ReadOnly(err) {
			return f, err
		}
		// Another user who has just created it is about to set its permissions.
		info, statErr := osfile.Anywhere.Stat(c.path + sidecar.Suffix)
		if statErr != nil || info.Size > 0 || !timer.Pause(context.Background(), backoff.Moment/30) {
			f, _ = sidecar.Open(osfile.Anywhere, c.path, osfile.Read)
			return f, err
		}
	}
}

func (c *Claim) createSidecar() (*sidecar.File, error) {
	if err := checkBars(c.path); err != nil {
		return nil, err
	}
	if c.request.Access&osfile.Create == 0 && !c.request.MayBeMissing {
		if _, err := osfile.Anywhere.Stat(c.path); err != nil {
			return nil, err
		}
	}
	return sidecar.Create(osfile.Anywhere, c.path)
}

// holdPin pins the database through a descriptor of its own, since the engine unlocks its whole file
// after each transaction.
func (c *Claim) holdPin(access osfile.Access) error {
	if c.request.Singleton {
		access |= osfile.Write
	}
	pin, err := inuse.Reopen(c.path, access)
	if errors.Is(err, osfile.ErrBusy) {
		return sidecar.ErrFenced
	}
	if err != nil {
		return err
	}
	c.pin = pin
	failpoint.At("pin.opened")
	// If locks do not work here, they do not work for cleanup either, which then removes nothing.
	if err := pin.Lock(inuse.PinByte, osfile.Shared); errors.Is(err, osfile.ErrBusy) {
		return sidecar.ErrFenced
	}
	info, same, err := pin.Confirm()
	if err != nil {
		return err
	}
	if !same {
		return sidecar.ErrMoved
	}
	c.pinned = info
	failpoint.At("pin.confirmed")
	if c.request.Singleton {
		return sidecar.LockSingleton(pin)
	}
	return nil
}

// Mount describes the file system of the database's folder. It asks once, and is safe for concurrent use.
func (c *Claim) Mount() (osfile.Mount, error) {
	c.mountOnce.Do(func() { c.mount, c.mountErr = osfile.MountOf(filepath.Dir(c.path)) })
	return c.mount, c.mountErr
}

// Pinned describes the database as it was when the claim pinned it. It is zero while there is none.
func (c *Claim) Pinned() osfile.Info { return c.pinned }

// Covers reports whether the claim's path still names the database that it has pinned.
func (c *Claim) Covers() bool {
	if c.lent { // even a look at the file could make a rename fail, so it is enough to have recorded one
		return c.sidecar.Header.File != sidecar.Identity{}
	}
	info, err := osfile.Anywhere.Stat(c.path)
	return err == nil && c.pin != nil && (info.ID == c.pinned.ID || c.Renumbered(info.ID))
}

// Lend lets go of the pin where it would keep a command from replacing the database, as on Windows.
// It stays if it is needed: without a slot in the sidecar, and for a singleton.
func (c *Claim) Lend() {
	if c.lent = osfile.OpenBlocksRename && c.slot != 0 && !c.request.Singleton; c.lent {
		c.dropPin()
	}
}

// Inheritable returns the file through which a child process shares the claim, so that it outlasts this process.
// That is not the pin if it can be helped: a child's handle on the database would look like a connection.
func (c *Claim) Inheritable() *os.File {
	if c.sidecar == nil {
		return c.pin.Inheritable()
	}
	return c.sidecar.Inheritable()
}
