package claim

import (
	"time"

	"github.com/ownerdb/ownerdb/internal/failpoint"
	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/inuse"
	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// Release ends the claim, after the database has been closed. If the claim was never published,
// a sidecar that it created goes too.
func (c *Claim) Release() {
	c.dropPin()
	failpoint.At("release.unpinned")
	if c.published {
		// Under the edit byte, of two that leave together exactly one finds itself the last.
		err := c.sidecar.BeginEdit()
		c.stamp.Closed, c.stamp.Connections = time.Now().UnixNano(), 0
		_ = c.sidecar.WriteStamp(c.slot, &c.stamp)
		failpoint.At("release.stamped")
		if err == nil && c.sidecar.Content == sidecar.Valid {
			_ = c.seal() // or else gc does, later
		}
		failpoint.At("release.sealed")
	}
	c.dropSidecar()
}

// seal records what ends with this claim. After the last owner, any change to the files is a stranger's.
// After the last user, the idle clock starts.
func (c *Claim) seal() error {
	f := c.sidecar
	var owners, users, guests bool
	alone := f.Alone(c.slot)
	if !alone {
		c.other(func(s *sidecar.Stamp) bool {
			owners, users, guests = owners || s.IsOwner(), users || !s.Passive, guests || !s.IsOwner()
			return owners && (guests || !f.Header.Visited) // nothing more to learn
		})
	}
	h := f.Header
	overruled := h.Lifetime.Expires() && c.wish.lifetime.Outlasts(h.Lifetime) && (c.wish.named || c.stamp.Role != sidecar.RoleRun)
	if c.declares() && overruled {
		// A program that knows no other owners has claimed the database meanwhile, and put its lifetime in place.
		h = grant(recallOwners(h, f), c.wish, true)
	}
	if owners {
		h.Visited = h.Visited && guests
	} else if h.Owned {
		files, err := c.stat()
		if err != nil {
			return err
		}
		switch {
		case !c.stamp.IsOwner():
			h = family.OwnersDied(h, &files)
		case c.request.Process != 0 && h.Lifetime.Kind == lifetime.Ephemeral && c.stamp.Stale():
			h = family.OwnerExited(h, &files, c.stamp.Opened)
		default:
			h = family.OwnersClosed(h, &files)
		}
	}
	if !users {
		h = family.UseEnded(h, time.Now().UnixNano())
	}
	if alone && f.Size > sidecar.SizeWith(1) {
		f.CloseStamps(c.stamp.Closed)
	}
	return f.Record(h)
}

// Abandon is Release for an open that has failed after all. It takes back the lifetime that the claim set,
// and a sidecar that it created, unless someone else has claimed the database since.
func (c *Claim) Abandon() {
	if c.published {
		_ = c.edit(func() error {
			if c.sidecar.Content != sidecar.Valid || c.sidecar.Header.Edits != c.before.Edits+1 {
				return nil
			}
			h, before := c.sidecar.Header, &c.before
			h.Managed, h.Fixed, h.Lifetime, h.Lapse = before.Managed, before.Fixed, before.Lifetime, before.Lapse
			h.Owners, h.Crowded, h.Owned, h.File = before.Owners, before.Crowded, before.Owned, before.File
			h.Trash = before.Trash
			c.request.LeaveLifetime = true
			return c.sidecar.Record(h)
		})
	}
	c.Release()
}

func (c *Claim) dropPin() {
	if c.pin != nil {
		inuse.Close(c.pin)
		c.pin, c.pinned = nil, osfile.Info{}
	}
}

func (c *Claim) dropSidecar() {
	if c.sidecar != nil {
		c.sidecar.Leave()
		c.sidecar, c.slot, c.published = nil, 0, false
	}
}
