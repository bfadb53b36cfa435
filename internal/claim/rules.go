package claim

import (
	"slices"

	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// A wish is what one owner wants of a database's lifetime.
type wish struct {
	owner    string // its label, or else its program
	lifetime lifetime.Lifetime
	named    bool // without this the lifetime is none
}

// grant returns the header after an owner's claim. overlap says that other owners are there.
// These are the rules of docs/lifetimes.md:
//
//   - When owners overlap, the longest lifetime among them holds, and still does after they leave.
//   - An open never shortens a lifetime that another owner named. An owner that is alone may shorten its own.
//   - Ephemeral never takes hold on a database that another owner has used.
//   - No open changes keep, or a lifetime that was set by hand.
func grant(h sidecar.Header, w wish, overlap bool) sidecar.Header {
	me := sidecar.Owner{ID: sidecar.OwnerID(w.owner), Name: w.owner, Binding: w.named, Present: true}
	me.Lifetime, me.Floor = w.lifetime, w.lifetime.Idle
	longest := lifetime.Lifetime{Kind: lifetime.Ephemeral}
	owners := make([]sidecar.Owner, 0, len(h.Owners)+1)
	for _, u := range h.Owners {
		switch {
		case u.ID == 0:
		case u.ID == me.ID && overlap:
			me.Lifetime, me.Floor = lifetime.Longer(me.Lifetime, u.Lifetime), max(me.Floor, u.Floor)
		case u.ID != me.ID:
			u.Binding = u.Binding || overlap && u.Present
			owners = append(owners, u)
		}
	}
	me.Binding = me.Binding || overlap
	owners = append(owners, me)

	for _, u := range owners {
		if u.Binding || u.ID == me.ID {
			longest = lifetime.Longer(longest, u.Lifetime)
		}
	}
	if overlap {
		longest = lifetime.Longer(longest, h.Lifetime)
	}
	usedByOther := h.Crowded || slices.ContainsFunc(owners, func(u sidecar.Owner) bool { return !u.Binding })
	if longest.Kind == lifetime.Ephemeral && usedByOther {
		longest = lifetime.Lifetime{}
	}
	if !h.Fixed && h.Lifetime.Kind != lifetime.Keep {
		h.Lifetime = longest
	}
	h.Lapse = sidecar.NoLapse
	return withOwners(h, owners)
}

// withOwners stores the owners, those that bind others the most first. If there is no room for the last,
// the header forgets who that was, but not what it stood in the way of.
func withOwners(h sidecar.Header, owners []sidecar.Owner) sidecar.Header {
	slices.SortStableFunc(owners, func(a, b sidecar.Owner) int {
		switch {
		case a.Binding != b.Binding && a.Binding, a.Binding == b.Binding && a.Lifetime.Outlasts(b.Lifetime):
			return -1
		case a.Binding != b.Binding, b.Lifetime.Outlasts(a.Lifetime):
			return 1
		}
		return 0
	})
	clear(h.Owners[:])
	for _, dropped := range owners[copy(h.Owners[:], owners):] {
		if dropped.Binding { // the last one kept is at least as long, and now nobody can shorten it
			last := &h.Owners[len(h.Owners)-1]
			last.ID, last.Floor = sidecar.Somebody, max(last.Floor, dropped.Floor)
		} else {
			h.Crowded = true
		}
	}
	return h
}

// recallOwners fills in the owners of a header that is lost, or was written by a program which does not record them.
// The stamps that owners have left say who they were, and any of them may have named the lifetime.
func recallOwners(h sidecar.Header, f *sidecar.File) sidecar.Header {
	lost := f.Content != sidecar.Valid && !f.Created
	if !lost && (!h.Managed || h.Owners[0].ID != 0) {
		return h
	}
	named := h.Lifetime.Kind != lifetime.None && !h.Fixed
	var owners []sidecar.Owner
	add := func(u sidecar.Owner) {
		if named {
			u.Lifetime, u.Floor, u.Binding = h.Lifetime, h.Lifetime.Idle, true
		}
		if len(owners) <= len(h.Owners) && !slices.ContainsFunc(owners, func(other sidecar.Owner) bool { return other.ID == u.ID }) {
			owners = append(owners, u)
		}
	}
	for _, s := range f.Stamps() {
		if !s.IsOwner() {
			continue
		}
		add(sidecar.Owner{ID: sidecar.OwnerID(s.Name()), Name: s.Name(), Binding: lost, Present: h.Owned})
		h.Wrapped = h.Wrapped || h.Owned && s.Role == sidecar.RoleRun
		// Whoever closes a dead owner's stamp may drop the flag too.
		if named && (s.Inherited || s.Closed == h.Closed && s.Closed != 0) {
			add(sidecar.Owner{ID: sidecar.Somebody})
		}
	}
	if len(owners) == 0 && !h.Fixed { // the stamps are lost too, or guests have written over them
		add(sidecar.Owner{ID: sidecar.Somebody})
	}
	return withOwners(h, owners)
}
