package family

import (
	"time"

	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// Current returns the header as it holds for the files as they are now.
//
// A database that has changed since its last owner closed it was used at that time, whatever its mtime says:
// "cp -p" sets the mtime back, but cannot set the ctime. Such a use restarts a duration and ends "ephemeral".
// Both also end when another file takes the database's name.
func Current(h sidecar.Header, f *Files) sidecar.Header {
	if !h.Managed || !f[DB].Exists {
		return h
	}
	if h.Owned && h.File == (sidecar.Identity{}) { // its owner claimed the name before there was a file
		h.File = f[DB].Identity()
	}
	replaced := h.File != f[DB].Identity()
	changed := replaced || !h.Owned && changedSinceClose(&h, f)
	if changed {
		h.Closed = max(h.Closed, f[DB].Changed)
		// On Windows a copy can set the ctime back too. Then nothing says when it was, so it may have been just now.
		h.Open = h.Open || f[DB].Changed < h.Changed
	}
	switch {
	case replaced && h.Lifetime.Expires():
		lapse(&h, sidecar.Replaced)
	case changed && h.Lifetime.Kind == lifetime.Ephemeral:
		lapse(&h, sidecar.Changed)
	}
	return h
}

func changedSinceClose(h *sidecar.Header, f *Files) bool {
	if h.Changed == 0 { // written by a program that records no ctime, or during [Locked.Maintain]
		return max(f[DB].Changed, f.Written()) > max(h.Closed, h.Written)
	}
	return f[DB].Changed != h.Changed || f.Written() != h.Written
}

func lapse(h *sidecar.Header, why sidecar.Lapse) {
	if h.Fixed && h.Lifetime.Kind == lifetime.Timed { // it goes on binding the owners, as one of theirs would
		h.Crowded = h.Crowded || h.Owners[len(h.Owners)-1].ID != 0
		copy(h.Owners[1:], h.Owners[:])
		h.Owners[0] = sidecar.Owner{ID: sidecar.Somebody, Lifetime: h.Lifetime, Floor: h.Lifetime.Idle, Binding: true}
	}
	h.Lifetime, h.Fixed, h.Lapse, h.Trash = lifetime.Lifetime{}, false, why, sidecar.Trash{}
	for i := range h.Owners {
		if u := &h.Owners[i]; u.Lifetime.Kind == lifetime.Ephemeral {
			u.Lifetime, u.Binding = lifetime.Lifetime{}, false
		}
	}
}

// Note records the files in a header that is [Current], so that any later change shows.
func Note(h sidecar.Header, f *Files) sidecar.Header {
	if h.Managed && f[DB].Exists {
		h.File, h.Written, h.Changed = f[DB].Identity(), f.Written(), f[DB].Changed
	}
	return h
}

// OwnersClosed returns the header after the last owner has closed the database.
func OwnersClosed(h sidecar.Header, f *Files) sidecar.Header {
	h = Note(Current(h, f), f)
	h.Owned, h.Visited, h.Wrapped = false, false, false
	for i := range h.Owners {
		h.Owners[i].Present = false
	}
	return h
}

// OwnersDied is [OwnersClosed] for someone who finds that no owner is left. Nobody knows when the last one died,
// so what a guest has written may have come after that.
func OwnersDied(h sidecar.Header, f *Files) sidecar.Header {
	if !h.Owned {
		return h
	}
	if h.Visited && h.Lifetime.Kind == lifetime.Ephemeral {
		lapse(&h, sidecar.GuestOutlast)
	}
	if f[DB].Exists && f[DB].Modified < h.Written && h.Changed != 0 && h.Lifetime.Kind == lifetime.Ephemeral { // no write sets the mtime back
		lapse(&h, sidecar.Changed)
	}
	if h.File == (sidecar.Identity{}) && h.Lifetime.Expires() { // so may a file that the owner never saw
		lapse(&h, sidecar.Replaced)
	}
	return OwnersClosed(h, f)
}

// OwnerExited is [OwnersClosed] for a claim that was held for another process, which opened it at that time.
// Such a claim ends a moment after its process, and a script may have restored a backup by then. That shows in an
// mtime which has been set to before the owner came.
func OwnerExited(h sidecar.Header, f *Files, opened int64) sidecar.Header {
	const tick = int64(10 * time.Millisecond) // by which file times lag the clock
	db := &f[DB]
	setBack := db.Modified != h.Written && db.Modified < opened-tick && db.Changed > db.Modified
	if setBack && h.Lifetime.Kind == lifetime.Ephemeral {
		lapse(&h, sidecar.Changed)
	}
	return OwnersClosed(h, f)
}

// UseEnded returns the header after the last user has gone. The idle clock starts.
func UseEnded(h sidecar.Header, now int64) sidecar.Header {
	if h.Open {
		h.Open, h.Closed = false, now
	}
	return h
}
