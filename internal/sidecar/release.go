package sidecar

import (
	"time"

	"github.com/ownerdb/ownerdb/internal/failpoint"
	"github.com/ownerdb/ownerdb/internal/osfile"
)

// Release ends the claim, after the database has been closed. If the claim was never published,
// a sidecar that it created goes too.
func (c *Claim) Release() {
	c.dropPin()
	failpoint.At("release.unpinned")
	if c.published {
		f := c.sidecar
		// Under the edit byte, of two that leave together exactly one finds itself the last.
		ordered := f.lockSoon(editByte) == nil
		c.stamp.Closed, c.stamp.Connections = time.Now().UnixNano(), 0
		_ = f.writeStamp(c.slot, &c.stamp)
		failpoint.At("release.stamped")
		if ordered && c.alone() {
			_ = f.seal() // or else gc does, later
		}
		failpoint.At("release.sealed")
	}
	c.dropSidecar()
}

// Abandon is Release for an open that has failed after all. It takes back the lifetime that the claim set,
// and a sidecar that it created, unless someone else has claimed the database since.
func (c *Claim) Abandon() {
	if c.published {
		_ = c.edit(func() error {
			h := c.sidecar.header
			if c.sidecar.content != Valid || h.Edits != c.before.Edits+1 {
				return nil
			}
			h.Managed, h.Fixed, h.Lifetime, h.File = c.before.Managed, c.before.Fixed, c.before.Lifetime, c.before.File
			h.Owned = c.before.Owned
			return c.sidecar.record(h)
		})
	}
	c.Release()
}

// alone reports whether no other slot is taken.
func (c *Claim) alone() bool {
	for _, r := range []osfile.Range{
		{Start: lockBase + 1, Len: int64(c.slot - 1)},
		{Start: slotByte(c.slot + 1).Start, Len: int64(records - c.slot - 1)},
	} {
		if r.Len > 0 {
			if taken, err := c.sidecar.Blocked(r, osfile.Exclusive); taken || err != nil {
				return false
			}
		}
	}
	return true
}

func (c *Claim) dropPin() {
	if c.pin != nil {
		c.pin.Close()
		c.pin = nil
	}
}

func (c *Claim) dropSidecar() {
	f := c.sidecar
	if f == nil {
		return
	}
	f.UnlockAll()
	// Whoever else has it open finds it gone when they confirm. One who holds a slot and fails too removes it then.
	if f.unused() && f.Lock(holdRange, osfile.Exclusive) == nil && f.readHeader() == nil && f.unused() {
		_ = f.remove()
	}
	f.close()
	c.sidecar, c.slot, c.published = nil, 0, false
}

// unused reports whether the sidecar, as last read, records nothing.
func (f *file) unused() bool {
	if f.content == Valid {
		return !f.header.Managed && !f.header.Removing
	}
	return f.content == Blank && (f.created || f.size == 0)
}
