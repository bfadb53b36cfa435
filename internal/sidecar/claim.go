package sidecar

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/ownerdb/ownerdb/internal/backoff"
	"github.com/ownerdb/ownerdb/internal/failpoint"
	"github.com/ownerdb/ownerdb/internal/handles"
	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/osfile"
)

// DefaultWait is how long an opener waits for a fence unless it says otherwise.
const DefaultWait = 5 * time.Second

// A Request describes a claim.
type Request struct {
	Role  Role // RoleOwner, RoleGuest or RoleRun, for which the database need not exist
	Label string
	// Access is how the database is about to be opened.
	Access osfile.Access
	// Lifetime is what to record. Nil leaves the lifetime alone.
	Lifetime  *lifetime.Lifetime
	Singleton bool
	// Plain says that the database is not encrypted, so a file without SQLite's header gets no sidecar.
	Plain       bool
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
	sidecar *file
	slot    int   // 0: the spare byte, or no sidecar at all
	noSlot  error // why not
	pin     *osfile.File
	pinned  osfile.ID

	published bool
	stamp     Stamp
	before    Header // for Abandon
}

// Why an attempt has to be repeated.
var (
	errMoved     = errors.New("the name leads to another file now")
	errFenced    = errors.New("fenced")
	errSingleton = errors.New("singleton taken")
)

// Acquire takes the locks of a claim on the database at path, which has no symbolic links, and creates
// the file if the request says so. Then path names the same database until the claim is released.
// The caller opens the database, and then calls [Claim.Publish] or [Claim.Release].
//
// What only weakens the claim, such as a directory that cannot be written, is no error.
func Acquire(ctx context.Context, path string, request Request) (*Claim, error) {
	var timer backoff.Timer
	for first := true; ; first = false {
		c := &Claim{path: path, request: request}
		err := c.acquire(first)
		if err == nil {
			return c, nil
		}
		c.Release()
		// Whoever stands in the way without a name yet is about to get one, or to leave.
		const brief = Moment / 10
		limit := max(request.Wait, brief)
		switch {
		case errors.Is(err, errSingleton):
			if holder, named := stampedHolder(path, func(s Stamp) bool { return s.Singleton }); named {
				return nil, &SingletonError{path, holder}
			}
			limit = brief
		case errors.Is(err, errFenced):
			if !first && request.Wait < limit && fenceHolder(path).Role == RoleFence {
				limit = request.Wait
			}
		case !errors.Is(err, errMoved):
			return nil, err
		}
		switch {
		case timer.Pause(ctx, limit):
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(err, errSingleton):
			return nil, &SingletonError{path, soleHolder(ctx, path)}
		default:
			return nil, &FencedError{path, fenceHolder(path)}
		}
	}
}

func stampedHolder(path string, match func(Stamp) bool) (Holder, bool) {
	view, _, _ := look(osfile.Anywhere, path)
	if i := slices.IndexFunc(view.Stamps, match); i >= 0 && !view.Stamps[i].Stale() {
		return view.Stamps[i].Holder(), true
	}
	return Holder{}, false
}

func fenceHolder(path string) Holder {
	holder, named := stampedHolder(path, func(s Stamp) bool { return s.Role >= RoleFence })
	if !named {
		var barred bool
		if holder, barred = Barred(path); barred {
			holder.Role = RoleFence
		}
	}
	return holder
}

// soleHolder names a singleton whose stamp is lost, if only one process can be it.
func soleHolder(ctx context.Context, path string) Holder {
	info, _ := osfile.Anywhere.Stat(path)
	holders, _ := handles.Scan(ctx, handles.Files{info.ID: path})
	if pids := holders[info.ID]; len(pids) == 1 {
		return Unstamped(pids[0])
	}
	return Holder{}
}

func (c *Claim) checkBars() error {
	if _, barred := Barred(c.path); barred {
		return errFenced
	}
	return nil
}

// acquire makes one attempt. A bar is raised before its directory is listed, and is looked for here after
// the lock is held: so either the fence finds this claim, or this claim finds the bar.
func (c *Claim) acquire(first bool) error {
	if !first { // do not disturb the fence that is being waited for
		if err := c.checkBars(); err != nil {
			return err
		}
	}
	c.noSlot = c.holdSidecar()
	if errors.Is(c.noSlot, errFenced) || errors.Is(c.noSlot, errMoved) {
		return c.noSlot
	}
	if err := c.checkBars(); err != nil {
		return err
	}
	if c.request.Singleton && c.slot != 0 {
		if err := lockSingleton(c.sidecar.File); err != nil {
			return err
		}
	}
	err := c.holdPin(c.request.Access)
	switch {
	case c.request.Role == RoleRun && errors.Is(err, fs.ErrNotExist):
		if c.sidecar == nil || c.request.Singleton && c.slot == 0 {
			return fmt.Errorf("cannot own %s: %w", c.path, c.noSlot)
		}
		return nil
	case err == nil && c.sidecar == nil:
		return c.checkBars()
	}
	return err
}

func lockSingleton(f *osfile.File) error {
	err := f.Lock(singletonByte, osfile.Exclusive)
	if errors.Is(err, osfile.ErrBusy) {
		return errSingleton
	}
	if err != nil {
		return fmt.Errorf("cannot be a singleton: %w", err)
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
	if err = f.readHeader(); err == nil && noSlot == nil {
		if f.content == Newer {
			noSlot = errNewer
		} else {
			c.slot, noSlot = f.takeSlot()
		}
	}
	if errors.Is(noSlot, errFenced) {
		return noSlot
	}
	if err == nil && noSlot != nil {
		if err = f.Lock(spareByte, osfile.Shared); errors.Is(err, osfile.ErrBusy) {
			return errFenced
		}
	}
	if err != nil {
		c.dropSidecar()
		return fmt.Errorf("%s: %w", c.path+Suffix, err)
	}
	failpoint.At("claim.locked")
	if _, same, err := f.Confirm(); err == nil && !same {
		return errMoved
	}
	return noSlot
}

// openSidecar returns a file and an error if the sidecar can only be read.
func (c *Claim) openSidecar() (*file, error) {
	var timer backoff.Timer
	for {
		f, err := open(osfile.Anywhere, c.path, osfile.Write)
		if errors.Is(err, fs.ErrNotExist) && c.request.Role != RoleGuest {
			if f, err = c.createSidecar(); errors.Is(err, fs.ErrExist) {
				return nil, errMoved
			}
			return f, err
		}
		if !ReadOnly(err) {
			return f, err
		}
		// Another user who has just created it is about to set its permissions.
		if info, statErr := osfile.Anywhere.Stat(c.path + Suffix); statErr != nil || info.Size > 0 || !timer.Pause(context.Background(), Moment/30) {
			f, _ = open(osfile.Anywhere, c.path, osfile.Read)
			return f, err
		}
	}
}

func (c *Claim) createSidecar() (*file, error) {
	if err := c.checkBars(); err != nil {
		return nil, err
	}
	db, err := osfile.Anywhere.Stat(c.path)
	if err != nil && c.request.Access&osfile.Create == 0 && c.request.Role != RoleRun {
		return nil, err
	}
	f, createErr := open(osfile.Anywhere, c.path, osfile.Write|osfile.New)
	if createErr == nil && err == nil {
		f.match(db)
	}
	return f, createErr
}

// match lets whoever can use the database use the sidecar.
func (f *file) match(db osfile.Info) {
	if info, err := f.Stat(); err == nil && (f.created || int(info.UID) == os.Geteuid() && f.content == Valid) {
		f.Match(info, db, f.created)
	}
}

// takeSlot locks a free slot: the first, else one of a few at random, else the next past the end.
// That takes a few calls however many owners there are, and keeps the file dense.
func (f *file) takeSlot() (int, error) {
	const guesses = 8
	used := int(min(f.size, maxSize)/sector) - 2
	candidates := func(yield func(int) bool) {
		more := yield(1)
		for try := 0; more && try < min(used-1, guesses); try++ {
			more = yield(2 + rand.N(used-1))
		}
		for i := max(used+1, 2); more && i < records; i++ {
			more = yield(i)
		}
	}
	for i := range candidates {
		switch err := f.Lock(slotByte(i), osfile.Exclusive); {
		case errors.Is(err, osfile.ErrBusy):
			if fenced, _ := f.Blocked(spareByte, osfile.Shared); fenced {
				return 0, errFenced
			}
		case err != nil:
			return 0, err
		case f.header.Shared && f.heldElsewhere(i):
			f.Unlock(slotByte(i))
		default:
			return i, nil
		}
	}
	return 0, errors.New("every slot of the sidecar is taken")
}

func (f *file) heldElsewhere(slot int) bool {
	var record [sector]byte
	n, _ := f.ReadAt(record[:], recordOffset(slot))
	s, ok := decodeRecord(record[:n])
	return ok && s.elsewhere()
}

// holdPin pins the database through a descriptor of its own, since the engine unlocks its whole file
// after each transaction.
func (c *Claim) holdPin(access osfile.Access) error {
	if c.request.Singleton {
		access |= osfile.Write
	}
	pin, err := osfile.Anywhere.Open(c.path, access)
	if errors.Is(err, osfile.ErrBusy) {
		return errFenced
	}
	if err != nil {
		return err
	}
	c.pin = pin
	failpoint.At("pin.opened")
	// If locks do not work here, they do not work for cleanup either, which then removes nothing.
	if err := pin.Lock(pinByte, osfile.Shared); errors.Is(err, osfile.ErrBusy) {
		return errFenced
	}
	info, same, err := pin.Confirm()
	if err != nil {
		return err
	}
	if !same {
		return errMoved
	}
	c.pinned = info.ID
	failpoint.At("pin.confirmed")
	if c.request.Singleton {
		return lockSingleton(pin)
	}
	return nil
}

// Covers reports whether the claim's path still names the database that it has pinned.
func (c *Claim) Covers() bool {
	same, _ := osfile.Anywhere.Names(c.path, c.pinned)
	return same && c.pin != nil
}
