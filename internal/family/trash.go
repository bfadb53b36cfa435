package family

import (
	"time"

	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// TrashTime is how long a database stays in the trash.
const TrashTime = 7 * 24 * time.Hour

// ReplacedInfix stands between a database's name and the time, in the name under which a restore keeps it.
const ReplacedInfix = ".replaced-"

// IntoTrash returns the header of a database that is put in the trash now. It remembers the lifetime that it had.
func IntoTrash(h sidecar.Header) sidecar.Header {
	if !h.Trash.In {
		seconds := int64(h.Lifetime.Idle / time.Second)
		if h.Lifetime.Idle%time.Second != 0 {
			seconds++
		}
		h.Trash = sidecar.Trash{In: true, Managed: h.Managed, Fixed: h.Fixed, Kind: h.Lifetime.Kind, Seconds: seconds}
	}
	h.Managed, h.Fixed, h.Lapse = true, false, sidecar.NoLapse
	h.Lifetime = lifetime.Lifetime{Kind: lifetime.Timed, Idle: TrashTime}
	h.Closed = time.Now().UnixNano()
	return h
}

// OutOfTrash gives a database its own lifetime back, if it is in the trash. That is a use of it, and it ends
// "ephemeral": otherwise the next gc would take the database again.
func OutOfTrash(h sidecar.Header) sidecar.Header {
	was := h.Trash
	if !was.In {
		return h
	}
	const most = int64(1<<63-1) / int64(time.Second)
	h.Managed, h.Fixed, h.Trash = was.Managed, was.Fixed, sidecar.Trash{}
	h.Lifetime = lifetime.Lifetime{Kind: was.Kind, Idle: time.Duration(min(was.Seconds, most)) * time.Second}
	h.Closed = time.Now().UnixNano()
	if was.Kind == lifetime.Ephemeral {
		lapse(&h, sidecar.Rescued)
	}
	return h
}
