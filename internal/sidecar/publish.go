package sidecar

import (
	"fmt"
	"path/filepath"

	"github.com/ownerdb/ownerdb/internal/failpoint"
	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/proc"
)

// Publish records the lifetime and the stamp. It must come before the database is first read, because it
// also clears away the WAL of a removal that was cut short. It fails only if a named lifetime cannot be
// recorded or such a WAL must stay; the caller then releases the claim.
func (c *Claim) Publish() error {
	if c.request.Plain && c.pin != nil {
		var head Head
		if n, _ := c.pin.ReadAt(head[:], 0); n > 0 && !head.IsSQLite() && head != (Head{}) {
			c.dropSidecar() // the open is about to fail, and gc must not take this file for a database
			return nil
		}
	}
	cause := c.noSlot
	if c.slot != 0 {
		if cause = c.edit(c.publish); cause == nil {
			return nil
		}
		// Readers wait for a slot to be published, but not for the spare byte.
		if c.sidecar.Lock(spareByte, osfile.Shared) == nil {
			c.sidecar.Unlock(slotByte(c.slot))
		}
		c.slot, c.noSlot = 0, cause
	}
	var h Header
	if c.sidecar != nil && c.sidecar.readHeader() == nil {
		h = c.sidecar.header
	}
	family, err := StatFamily(osfile.Anywhere, c.path, HasDB|Companions, Member.Name)
	if err == nil && h.Leftovers(&family) {
		return fmt.Errorf(`%s has the WAL or journal of a removed database beside it, which "ownerdb gc" clears away: %w`, c.path, cause)
	}
	if want := c.request.Lifetime; want != nil && want.Kind != lifetime.None && c.request.Role != RoleGuest &&
		h.claimed(&family, want).Lifetime != h.Effective(&family) {
		return fmt.Errorf("cannot record the lifetime %v of %s: %w", want, c.path, cause)
	}
	if c.sidecar != nil && c.sidecar.created && c.sidecar.content != Valid && c.pin != nil {
		c.dropSidecar()
	}
	return nil
}

// edit runs change under the edit byte, with the header freshly read.
func (c *Claim) edit(change func() error) error {
	if err := c.sidecar.lockSoon(editByte); err != nil {
		return fmt.Errorf("%s: %w", c.path+Suffix, err)
	}
	defer c.sidecar.Unlock(editByte)
	if err := c.sidecar.readHeader(); err != nil {
		return err
	}
	if c.sidecar.content == Newer {
		return errNewer
	}
	return change()
}

// claimed returns the header after an owner's claim that asks for a lifetime, or with nil for no change.
func (h Header) claimed(f *Family, want *lifetime.Lifetime) Header {
	if now := h.Effective(f); now != h.Lifetime {
		h.Lifetime, h.Fixed = now, false
	}
	if want != nil && !h.Fixed && h.Lifetime.Kind != lifetime.Keep {
		h.Lifetime = *want
	}
	h.Managed, h.Owned, h.File = true, true, f[DB].Identity()
	return h
}

func (c *Claim) publish() error {
	f := c.sidecar
	which := HasDB
	if f.header.Removing || f.header.Lifetime.Kind == lifetime.Ephemeral {
		which |= Companions
	}
	family, err := StatFamily(f.dir, f.db, which, Member.Name)
	if err != nil {
		return err
	}
	h, err := f.overtake(&family)
	if err != nil {
		return err
	}
	c.before = h
	c.stamp = c.request.stamp()
	mount, _ := osfile.MountOf(filepath.Dir(c.path))
	c.stamp.SharedMount = mount.Shared != ""

	// A guest leaves a header that cannot be read as it is: rewritten, it would allow removal.
	if guest := c.request.Role == RoleGuest; !guest || f.content == Valid {
		if !guest {
			h = h.claimed(&family, c.request.Lifetime)
		}
		h.Open, h.Shared = true, h.Shared || c.stamp.SharedMount
		h.Edits++
		if err := f.record(h); err != nil {
			return err
		}
		if !guest && family[DB].Exists {
			f.match(family[DB].Info)
		}
	}
	failpoint.At("claim.recorded")
	if err := f.writeStamp(c.slot, &c.stamp); err != nil {
		return err
	}
	failpoint.At("claim.stamped")
	err = f.lockSoon(publishByte(c.slot))
	c.published = err == nil
	return err
}

// record writes the header, durably if that keeps data longer.
func (f *file) record(h Header) error {
	old := f.header
	if err := f.writeHeader(h); err != nil {
		return err
	}
	if h.Lifetime.Outlasts(old.Lifetime) || old.Removing && !h.Removing {
		return f.Sync()
	}
	return nil
}

// overtake deals with a removal that was cut short, and returns the header without the mark where that is
// no longer needed. A database that is still in place is wanted after all; companions without theirs go.
func (f *file) overtake(family *Family) (Header, error) {
	h := f.header
	if !h.Removing {
		return h, nil
	}
	if h.Leftovers(family) {
		if err := RemoveCompanions(f.dir, f.db, family); err != nil {
			return h, err
		}
	}
	asides, err := StatFamily(f.dir, f.db, Everything, Member.Aside)
	if asides.Present() == 0 { // otherwise gc needs the mark to know them
		h.Removing, h.Doomed = false, [Members]Print{}
	}
	return h, err
}

func (r *Request) stamp() Stamp {
	s := newStamp(r.Role, r.Label)
	s.Singleton, s.Tied, s.Connections = r.Singleton, r.Tied, r.Connections
	if !r.ReadyBy.IsZero() {
		s.ReadyBy = r.ReadyBy.UnixNano()
	}
	if r.Tied {
		launchers := proc.Launchers()
		s.Client = launchers[len(launchers)-1]
	}
	return s
}

// Update changes the published stamp, if there is one.
func (c *Claim) Update(change func(*Stamp)) error {
	if !c.published {
		return nil
	}
	change(&c.stamp)
	return c.sidecar.writeStamp(c.slot, &c.stamp)
}

// Adopt makes the stamp speak of a child process that has inherited the lock.
func (s *Stamp) Adopt(pid int) {
	if info, err := proc.Lookup(pid); err == nil {
		s.ID = info.ID
		if executable, _ := proc.Describe(pid); executable != "" {
			s.Executable = executable
		}
	}
}

// Follow is for a claim whose database another process creates or replaces: it pins the file that the path
// names now. The lifetime goes to the first such file only.
func (c *Claim) Follow() {
	if c.Covers() {
		return
	}
	c.dropPin()
	if c.holdPin(osfile.Read) != nil {
		c.dropPin()
		return
	}
	if !c.published {
		return
	}
	_ = c.edit(func() error {
		db, err := StatFile(osfile.Anywhere, c.path)
		if h := c.sidecar.header; db.Exists && c.sidecar.content == Valid && h.File == (Identity{}) {
			h.File = db.Identity()
			c.sidecar.match(db.Info)
			return c.sidecar.writeHeader(h)
		}
		return err
	})
}

// Bequeath lets child processes inherit the claim until stop is called, so that it outlasts this process.
// The pin stays here: a child's handle on the database would look like a connection for as long as it lived.
func (c *Claim) Bequeath() (stop func(), err error) {
	if c.sidecar == nil {
		return c.pin.Bequeath()
	}
	return c.sidecar.Bequeath()
}

// SetLifetime records a lifetime that opens will not change, or with nil leaves it to them again.
// It takes the place of Publish.
func (c *Claim) SetLifetime(l *lifetime.Lifetime) error {
	if c.slot == 0 {
		return c.noSlot
	}
	return c.edit(func() error {
		f := c.sidecar
		family, err := StatFamily(f.dir, f.db, Everything, Member.Name)
		if err != nil {
			return err
		}
		h, err := f.overtake(&family)
		if err != nil {
			return err
		}
		h.Lifetime, h.Fixed = lifetime.Lifetime{}, l != nil
		if l != nil {
			h.Lifetime = *l
		}
		h.Managed, h.File, h.Written = true, family[DB].Identity(), family.Written()
		h.Edits++
		if err := f.writeHeader(h); err != nil {
			return err
		}
		return f.Sync()
	})
}
