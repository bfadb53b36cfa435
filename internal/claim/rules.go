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
	me := sidecar.User{ID: sidecar.UserID(w.owner), Name: w.owner, Binding: w.named, Present: true}
	me.Lifetime, me.Floor = w.lifetime, w.lifetime.Idle
	longest := lifetime.Lifetime{Kind: lifetime.Ephemeral}
	users := make([]sidecar.User, 0, len(h.Users)+1)
	for _, u := range h.Users {
		switch {
		case u.ID == 0:
		case u.ID == me.ID && overlap:
			me.Lifetime, me.Floor = lifetime.Longer(me.Lifetime, u.Lifetime), max(me.Floor, u.Floor)
		case u.ID != me.ID:
			u.Binding = u.Binding || overlap && u.Present
			users = append(users, u)
		}
	}
	me.Binding = me.Binding || overlap
	users = append(users, me)

	for _, u := range users {
		if u.Binding || u.ID == me.ID {
			longest = lifetime.Longer(longest, u.Lifetime)
		}
	}
	if overlap {
		longest = lifetime.Longer(longest, h.Lifetime)
	}
	usedByOther := h.Crowded || slices.ContainsFunc(users, func(u sidecar.User) bool { return !u.Binding })
	if longest.Kind == lifetime.Ephemeral && usedByOther {
		longest = lifetime.Lifetime{}
	}
	if !h.Fixed && h.Lifetime.Kind != lifetime.Keep {
		h.Lifetime = longest
	}
	h.Lapse = sidecar.NoLapse
	return withUsers(h, users)
}

// withUsers stores the users, those that bind others the most first. If there is no room for the last,
// the header forgets who that was, but not what it stood in the way of.
func withUsers(h sidecar.Header, users []sidecar.User) sidecar.Header {
	slices.SortStableFunc(users, func(a, b sidecar.User) int {
		switch {
		case a.Binding != b.Binding && a.Binding, a.Binding == b.Binding && a.Lifetime.Outlasts(b.Lifetime):
			return -1
		case a.Binding != b.Binding, b.Lifetime.Outlasts(a.Lifetime):
			return 1
		}
		return 0
	})
	clear(h.Users[:])
	for _, dropped := range users[copy(h.Users[:], users):] {
		if dropped.Binding { // the last one kept is at least as long, and now nobody can shorten it
			last := &h.Users[len(h.Users)-1]
			last.ID, last.Floor = sidecar.Somebody, max(last.Floor, dropped.Floor)
		} else {
			h.Crowded = true
		}
	}
	return h
}

// recallUsers fills in the users of a header that is lost, or was written by a program which does not record them.
// The stamps that owners have left say who they were, and any of them may have named the lifetime.
func recallUsers(h sidecar.Header, f *sidecar.File) sidecar.Header {
	lost := f.Content != sidecar.Valid && !f.Created
	if !lost && (!h.Managed || h.Users[0].ID != 0) {
		return h
	}
	named := h.Lifetime.Kind != lifetime.None && !h.Fixed
	var users []sidecar.User
	add := func(u sidecar.User) {
		if named {
			u.Lifetime, u.Floor, u.Binding = h.Lifetime, h.Lifetime.Idle, true
		}
		if len(users) <= len(h.Users) && !slices.ContainsFunc(users, func(other sidecar.User) bool { return other.ID == u.ID }) {
			users = append(users, u)
		}
	}
	for _, s := range f.Stamps() {
		if !s.IsOwner() {
			continue
		}
		add(sidecar.User{ID: sidecar.UserID(s.Name()), Name: s.Name(), Binding: lost, Present: h.Owned})
		h.Wrapped = h.Wrapped || h.Owned && s.Role == sidecar.RoleRun
		// Whoever closes a dead owner's stamp may drop the flag too.
		if named && (s.Inherited || s.Closed == h.Closed && s.Closed != 0) {
			add(sidecar.User{ID: sidecar.Somebody})
		}
	}
	if len(users) == 0 && !h.Fixed { // the stamps are lost too, or guests have written over them
		add(sidecar.User{ID: sidecar.Somebody})
	}
	return withUsers(h, users)
}
