// Package cleanup finds SQLite databases, says who has them open, and removes those that are no longer wanted.
//
// A database that anyone has open is never removed, whether or not that program uses ownerdb, and an owner
// that has died is never reported. Where the kernel cannot say, the state is [Unknown] and the database stays.
//
// Every function takes paths of databases or of directories, which are searched without following symbolic
// links. A path that is missing or unreadable is an error before anything is done. The package does not link
// SQLite, and may be called by a process that has the same databases open with any driver.
package cleanup

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ownerdb/ownerdb/internal/text"
	"github.com/ownerdb/ownerdb/owner"
)

// State says whether a database is open.
type State string

// The states.
const (
	InUse   State = "in-use"
	Free    State = "free"
	Unknown State = "unknown" // never removed, and never passes a check
)

// Action says what became of a database.
type Action string

// The actions.
const (
	Kept        Action = "kept"
	Removed     Action = "removed"
	WouldRemove Action = "would-remove"
	Failed      Action = "failed"

	Moved        Action = "moved" // to the trash too
	Copied       Action = "copied"
	Restored     Action = "restored"
	Compacted    Action = "compacted"
	WouldCompact Action = "would-compact"
)

type (
	// A Holder is a live process that holds a database.
	Holder = owner.Holder
	// A Role says why a process holds a database.
	Role = owner.Role
	// Status says whether an owner is serving.
	Status = owner.Status
	// A SingletonError says that another singleton has the database, and names it.
	SingletonError = owner.SingletonError
	// A FencedError says that a fence stood for longer than the caller would wait, and names it.
	FencedError = owner.FencedError
	// A Lifetime says when gc may remove a free database. See [ParseLifetime].
	Lifetime = owner.Lifetime
)

// The roles and statuses of holders.
const (
	RoleOther = owner.RoleOther // has the file open and left no stamp
	RoleOwner = owner.RoleOwner
	RoleGuest = owner.RoleGuest
	RoleRun   = owner.RoleRun
	RoleFence = owner.RoleFence
	RoleSweep = owner.RoleSweep

	Starting = owner.Starting
	Ready    = owner.Ready
	Orphaned = owner.Orphaned
)

// A Database is one family of files, and the verdict on it.
type Database struct {
	Path string `json:"path"` // absolute, without symbolic links
	// PathBytes is Path again if that is not UTF-8, which a JSON string cannot hold.
	PathBytes []byte `json:"path_base64,omitempty"`
	// State is empty where [GC] had no need to find out.
	State    State    `json:"state,omitempty"`
	Managed  bool     `json:"managed"` // an owner has left a sidecar
	Lifetime Lifetime `json:"lifetime"`
	// SetBy is the label or program of the owner whose lifetime holds, where that is known.
	SetBy string `json:"lifetime_set_by,omitempty"`
	// Lapsed says why a shorter lifetime has become none.
	Lapsed   string    `json:"lifetime_lapsed,omitempty"`
	Bytes    int64     `json:"bytes"`
	LastUsed time.Time `json:"last_used,omitzero"`
	Action   Action    `json:"action"`
	Cause    Cause     `json:"cause"`
	// Reason is Cause in words.
	Reason string `json:"reason"`
	// NeedsTrust says that the state is Unknown only for want of [Options.TrustLocks].
	NeedsTrust bool `json:"needs_trust,omitempty"`
	// Due says that the database goes as soon as it is known to be free.
	Due bool `json:"due"`
	// Crashed says that the last owner ended without closing the database.
	Crashed bool `json:"crashed,omitempty"`
	// InTrash says that Lifetime is the trash's. [Move] gives the database its own back.
	InTrash bool `json:"in_trash,omitempty"`
	// SetByHand says that [SetLifetime] gave it its Lifetime, so no open changes that.
	SetByHand bool `json:"lifetime_set_by_hand,omitempty"`
	// Owners has one entry for each live process and label. It is never nil.
	Owners []Holder `json:"owners"`
	// LastOwner is the owner that left last, if it crashed or the database is due. Only its Label may be known.
	LastOwner *Holder `json:"last_owner,omitempty"`
	// LogBytes is the size of a WAL or journal that was left beside a database which is not in use.
	LogBytes int64 `json:"log_bytes,omitempty"`
	// To is where it was moved or copied, or where a restore keeps what it has replaced.
	To string `json:"to,omitempty"`
	// Shrunk is how many bytes compacting has taken off Bytes, or is expected to.
	Shrunk int64 `json:"bytes_shrunk,omitempty"`
}

// A Problem is a directory that could not be searched.
type Problem struct {
	Path string `json:"path"`
	// PathBytes is Path again if that is not UTF-8.
	PathBytes []byte `json:"path_base64,omitempty"`
	Reason    string `json:"reason"`
}

func pathBytes(path string) []byte {
	if utf8.ValidString(path) {
		return nil
	}
	return []byte(path)
}

// A Report is the result of a call, sorted by path.
type Report struct {
	Databases []Database `json:"databases"`
	// LoneSidecars are free sidecars whose database is not there. Path is the sidecar's own.
	LoneSidecars []Database `json:"lone_sidecars,omitempty"`
	Unreadable   []Problem  `json:"unreadable,omitempty"`
	// OtherFilesystems are mount points that GC did not enter.
	OtherFilesystems []string `json:"other_filesystems,omitempty"`
	// BytesOverLimit is by how much the databases that GC has kept exceed [Policy.MaxSize].
	BytesOverLimit int64 `json:"bytes_over_limit,omitempty"`
	// RemovedFolders and Left are set by a removal under a [Guard]: the folders that it emptied, and what else
	// is in the folders that remain.
	RemovedFolders []string `json:"removed_folders,omitempty"`
	Left           []string `json:"left,omitempty"`
}

// State sums the report up: InUse if any database is, else Unknown if anything could not be judged, else Free.
func (r *Report) State() State {
	for _, state := range []State{InUse, Unknown} {
		if slices.ContainsFunc(r.Databases, func(d Database) bool { return d.State == state }) {
			return state
		}
	}
	if len(r.Unreadable) > 0 {
		return Unknown
	}
	return Free
}

// Total returns the number and the size of the databases with that action.
func (r *Report) Total(action Action) (count int, bytes int64) {
	for i := range r.Databases {
		if d := &r.Databases[i]; d.Action == action {
			count++
			bytes += d.Bytes
		}
	}
	return count, bytes
}

// A NotFreeError says that something is in use or unknown, so nothing was fenced or removed.
type NotFreeError struct{ Report *Report }

func (e *NotFreeError) Error() string {
	var parts []string
	for _, d := range e.Report.Databases {
		if d.State != Free {
			part := d.Path + ": " + d.Reason
			if len(d.Owners) > 0 {
				part += fmt.Sprint(" by ", d.Owners)
			}
			parts = append(parts, part)
		}
	}
	for _, p := range e.Report.Unreadable {
		parts = append(parts, p.Reason)
	}
	const shown = 3
	if len(parts) > shown {
		parts = append(parts[:shown], fmt.Sprint("and ", len(parts)-shown, " more"))
	}
	return text.Escape(strings.Join(parts, "; "))
}

// Options are common to all calls.
type Options struct {
	// TrustLocks takes the locks and a process scan as enough where the answer would be Unknown because of
	// a shared file system, a stamp from another machine, or a kernel that will not say who has a file open.
	TrustLocks bool
	// MissingOK passes over a path that does not exist.
	MissingOK bool
	// Progress, if set, is called with the number of databases seen so far, never concurrently.
	// The last number of a search is given twice. A call that goes through them more than once counts from 1 again.
	Progress func(databases int)
	// Copying, if set, is called with the number of bytes copied so far, never concurrently.
	Copying func(bytes int64)
}
