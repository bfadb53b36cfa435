package claim

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/ownerdb/ownerdb/internal/failpoint"
	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/proc"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// Publish records the lifetime and the stamp. It must come before the database is first read, because it
// also clears away the WAL of a database that was removed or replaced. It fails only if a named lifetime cannot
// be recorded or such a WAL must stay; the caller then releases the claim.
func (c *Claim) Publish() error {
	if c.request.Plain && c.pin != nil && !c.isDatabase() {
		c.dropSidecar() // the open is about to fail, and gc must not take this file for a database
		return nil
	}
	c.stamp = c.request.stamp()
	mount, err := c.Mount()
	if c.stamp.SharedMount = mount.Shared != ""; err == nil && !c.stamp.SharedMount {
		c.protect()
	}
	c.wish = wish{owner: c.stamp.Name(), named: c.request.Lifetime != nil}
	if c.wish.named {
		c.wish.lifetime = *c.request.Lifetime
	}
	if c.slot != 0 {
		if c.noSlot = c.edit(c.publish); c.noSlot == nil {
			return nil
		}
		_ = c.sidecar.TakeSpare(c.slot) // or else the slot stays locked
		c.slot = 0
	}
	return c.goOnUnpublished()
}

// protect keeps the system's cleaner of temporary files away from the claim's files.
func (c *Claim) protect() {
	if c.pin != nil {
		c.pin.Protect(c.pinned.ID)
	}
	if c.sidecar != nil {
		c.sidecar.Protect()
	}
}

// isDatabase reports whether the pinned file is one that an owner may vouch for.
func (c *Claim) isDatabase() bool {
	start, err := family.ReadStart(c.pin)
	if err != nil || c.request.Plain && start == family.Noise {
		return start == family.Unread && c.request.Plain // SQLite is about to say why it cannot be read
	}
	// Only a transaction in progress explains a missing header, and the engine finds that out for itself.
	busy := c.request.Plain || start == family.Zeros && family.Exists(family.Journal.Name(c.path))
	clues := family.Clues{Name: filepath.Base(c.path), Size: c.pinned.Size, Start: start, Claimed: true, HasCompanions: busy}
	return family.Classify(clues) == family.Database
}

// goOnUnpublished decides whether a claim that cannot write the sidecar is good enough.
func (c *Claim) goOnUnpublished() error {
	var h sidecar.Header
	if c.sidecar != nil && c.sidecar.ReadHeader() == nil {
		h = c.sidecar.Header
	}
	files, err := c.stat()
	if err == nil && family.Stale(&h, &files) {
		return fmt.Errorf(`%s has the WAL or journal of an earlier database beside it, which "ownerdb gc" clears away: %w`, c.path, c.noSlot)
	}
	if h = family.Current(h, &files); c.wish.lifetime.Kind != lifetime.None && c.declares() &&
		grant(h, c.wish, false).Lifetime != h.Lifetime {
		return fmt.Errorf("cannot record the lifetime %v of %s: %w", c.wish.lifetime, c.path, c.noSlot)
	}
	if c.sidecar != nil && c.sidecar.Created && c.sidecar.Content != sidecar.Valid && c.pin != nil {
		c.dropSidecar()
	}
	return nil
}

// declares reports whether the claim has a say in the lifetime.
func (c *Claim) declares() bool { return c.stamp.IsOwner() && !c.request.LeaveLifetime }

// stat describes the database, and its companions where they matter: a write to them ends ephemeral,
// and a mark or watch is about them.
func (c *Claim) stat() (family.Files, error) {
	which := family.HasDB
	if f := c.sidecar; f != nil && (f.Header.Lifetime.Kind == lifetime.Ephemeral || f.Header.Marked()) {
		which = family.Everything
	}
	return family.Stat(osfile.Anywhere, c.path, which, family.Member.Name)
}

// edit runs change under the edit byte, with the header freshly read.
func (c *Claim) edit(change func() error) error {
	if err := c.sidecar.BeginEdit(); err != nil {
		return err
	}
	defer c.sidecar.EndEdit()
	return change()
}

// other reports whether there is another claim whose stamp matches. The caller has the edit byte.
func (c *Claim) other(match func(*sidecar.Stamp) bool) bool {
	for s := range c.sidecar.Others() {
		if match(s) {
			return true
		}
	}
	return false
}

// catchUp returns the header and the files, after dealing with all that has happened since the header was
// written. Then the header's Owned says whether another owner is there. The caller has the edit byte.
func (c *Claim) catchUp() (sidecar.Header, family.Files, error) {
	h := recallOwners(c.sidecar.Header, c.sidecar)
	files, err := c.stat()
	if err == nil {
		h, err = family.Recover(osfile.Anywhere, c.path, h, &files)
	}
	if h.Owned && !c.other((*sidecar.Stamp).IsOwner) {
		h = family.OwnersDied(h, &files)
	}
	if db := &files[family.DB]; !h.Owned && db.Size == 0 && (h.File != db.Identity() || !db.Exists) && !h.Fixed {
		// The database is gone, and what its owners wanted does not hold for a new one.
		h.Owners, h.Crowded = [len(h.Owners)]sidecar.Owner{}, false
	}
	return family.Current(h, &files), files, err
}

func (c *Claim) publish() error {
	f := c.sidecar
	h, files, err := c.catchUp()
	if err != nil {
		return err
	}
	c.before = h
	if c.stamp.IsOwner() {
		h = c.own(h, &files)
		c.stamp.Inherited = h.Lifetime != c.wish.lifetime
	} else if h.Owned && c.request.Access&osfile.Write != 0 {
		h.Visited = true
	}
	// A guest leaves a header that cannot be read as it is: rewritten, it would allow removal.
	if c.stamp.IsOwner() || f.Content == sidecar.Valid {
		h.Open = h.Open || !c.stamp.Passive
		h.Shared = h.Shared || c.stamp.SharedMount
		h.Edits++
		if err := f.Record(h); err != nil {
			return err
		}
	}
	if c.stamp.IsOwner() && files[family.DB].Exists {
		f.Match(files[family.DB].Info)
	}
	failpoint.At("claim.recorded")
	if err := f.WriteStamp(c.slot, &c.stamp); err != nil {
		return err
	}
	failpoint.At("claim.stamped")
	err = f.Publish(c.slot)
	c.published = err == nil
	return err
}

// own returns the header with this owner in it.
func (c *Claim) own(h sidecar.Header, files *family.Files) sidecar.Header {
	h = family.OutOfTrash(h)
	overlap := h.Owned
	if h.Wrapped && c.other(c.joinWrapper) {
		// A run that has named no lifetime, and met no other owner, leaves the choice to its command.
		id := sidecar.OwnerID(c.wish.owner)
		overlap = !slices.ContainsFunc(h.Owners[:], func(u sidecar.Owner) bool { return u.ID == id && !u.Binding })
	}
	if c.declares() {
		h = grant(h, c.wish, overlap)
	}
	if db := &files[family.DB]; !h.Owned { // so that an older file put in its place shows even after a crash
		h.Written, h.Changed = db.Modified, db.Changed
	}
	if !h.Owned && !c.sidecar.Alone(c.slot) {
		h.Visited = c.other(func(s *sidecar.Stamp) bool { return s.Role == sidecar.RoleGuest })
	}
	h.Managed, h.Owned, h.File = true, true, files[family.DB].Identity()
	h.Wrapped = h.Wrapped || c.stamp.Role == sidecar.RoleRun
	return h
}

// joinWrapper makes the command behind "run", and its descendants, the same owner as run itself.
// It reports whether s is the stamp of such a run.
func (c *Claim) joinWrapper(s *sidecar.Stamp) bool {
	if s.Role != sidecar.RoleRun || !s.Local() || !proc.Descends(c.stamp.ID, s.ID) {
		return false
	}
	c.wish.owner = s.Name()
	c.request.LeaveLifetime = c.request.LeaveLifetime || !c.wish.named
	return true
}

func (r *Request) stamp() sidecar.Stamp {
	s := sidecar.NewStamp(r.Process, r.Role, r.Label)
	s.Singleton, s.Tied, s.Connections = r.Singleton, r.Tied, r.Connections
	s.Passive = r.Passive && r.Role == sidecar.RoleGuest
	if !r.ReadyBy.IsZero() {
		s.ReadyBy = r.ReadyBy.UnixNano()
	}
	if r.Tied {
		launchers := proc.Launchers
		if r.Process != 0 {
			launchers = proc.ClientOf(r.Process).Launchers
		}
		chain := launchers()
		s.Client = chain[len(chain)-1]
	}
	return s
}

// Update changes the published stamp, if there is one.
func (c *Claim) Update(change func(*sidecar.Stamp)) error {
	if !c.published {
		return nil
	}
	change(&c.stamp)
	return c.sidecar.WriteStamp(c.slot, &c.stamp)
}

// Follow is for a claim whose database another process creates or replaces: it pins the file that the path
// names now. The lifetime goes to the first such file only.
func (c *Claim) Follow() {
	if c.Covers() {
		return
	}
	if c.dropPin(); c.lent {
		defer c.dropPin()
	}
	if c.holdPin(osfile.Read) != nil {
		c.dropPin()
		return
	}
	if !c.published {
		return
	}
	if !c.stamp.SharedMount {
		c.protect()
	}
	_ = c.edit(func() error {
		h := c.sidecar.Header
		if c.sidecar.Content != sidecar.Valid || h.File != (sidecar.Identity{}) {
			return nil
		}
		h.File = sidecar.Identity{Ino: c.pinned.Ino, Birth: c.pinned.Birth}
		c.sidecar.Match(c.pinned)
		return c.sidecar.WriteHeader(h)
	})
}

// SetLifetime records a lifetime that opens will not change, or with nil leaves it to them again.
// It takes the place of Publish.
func (c *Claim) SetLifetime(l *lifetime.Lifetime) error {
	if c.slot == 0 {
		return c.noSlot
	}
	return c.edit(func() error {
		h, files, err := c.catchUp()
		if err != nil {
			return err
		}
		owned := h.Owners[0].ID != 0 || h.Owned
		h.Managed, h.Fixed, h.Lifetime, h.Lapse = owned, false, lifetime.Lifetime{}, sidecar.NoLapse
		for i := range h.Owners {
			h.Owners[i] = sidecar.Owner{ID: h.Owners[i].ID, Name: h.Owners[i].Name, Present: h.Owners[i].Present}
		}
		h.Trash = sidecar.Trash{}
		if !owned { // it may have been restored just now, with an old mtime
			h.Closed = max(h.Closed, files[family.DB].Changed)
		}
		if l != nil {
			h.Managed, h.Fixed, h.Lifetime = true, true, *l
		}
		h.Edits++
		if files, err = family.Stat(osfile.Anywhere, c.path, family.Everything, family.Member.Name); err != nil {
			return err
		}
		if h.Owned { // the last owner to leave takes note of the files
			h.File = files[family.DB].Identity()
		} else {
			h = family.Note(h, &files)
		}
		if err := c.sidecar.WriteHeader(h); err != nil {
			return err
		}
		return c.sidecar.Sync()
	})
}
