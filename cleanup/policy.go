package cleanup

import (
	"errors"
	"time"

	"github.com/ownerdb/ownerdb/internal/lifetime"
)

// A Cause says in one word why a database was kept or removed.
type Cause string

// Causes for keeping a database.
const (
	CauseInUse        Cause = "in-use"
	CauseUnknown      Cause = "unknown"
	CauseFree         Cause = "free" // the call removes nothing
	CauseKeep         Cause = "keep"
	CauseNoLifetime   Cause = "no-lifetime"
	CauseUnmanaged    Cause = "unmanaged"
	CauseNotExpired   Cause = "not-expired"
	CauseRecent       Cause = "recent"
	CauseFits         Cause = "fits"
	CauseFuture       Cause = "future"
	CauseUnreadable   Cause = "unreadable-lifetime"
	CauseUnrecognised Cause = "unrecognised"
	CauseMoved        Cause = "moved"
	CauseSetAside     Cause = "set-aside"
	CauseFailed       Cause = "failed"
)

// Causes for removing a database.
const (
	CauseEphemeral   Cause = "ephemeral"
	CauseExpired     Cause = "expired"
	CauseOlder       Cause = "older-than"
	CauseSize        Cause = "max-size"
	CauseInterrupted Cause = "interrupted"
	CauseLoneSidecar Cause = "lone-sidecar"
	CauseUninstall   Cause = "uninstall"
)

// describe returns the cause in words, and whether it is one for removing.
func (c Cause) describe() (reason string, due bool) {
	switch c {
	case CauseInUse:
		return "in use", false
	case CauseKeep:
		return `its lifetime is keep; "ownerdb lifetime" changes that`, false
	case CauseNoLifetime:
		return "no lifetime; --older-than or --max-size would remove it", false
	case CauseUnmanaged:
		return "unmanaged; --unmanaged with --older-than or --max-size would remove it", false
	case CauseNotExpired:
		return "not yet idle for its lifetime; --older-than would remove it sooner", false
	case CauseRecent:
		return "used too recently; a shorter --older-than would remove it", false
	case CauseFits:
		return "fits; a smaller --max-size would remove it", false
	case CauseFuture:
		return "last used in the future; check the clock and the files' times", false
	case CauseUnreadable:
		return `the sidecar is damaged, so the lifetime is unknown; open the database or run "ownerdb lifetime"`, false
	case CauseUnrecognised:
		return "has no SQLite header and no owner has vouched for it, so it is never removed", false
	case CauseMoved:
		return "a WAL or journal without its database, which may have been moved", false
	case CauseSetAside:
		return "files named NAME-owner~N were set aside by a removal and used since; move or delete them", false
	case CauseEphemeral:
		return "ephemeral, and no owner is left", true
	case CauseExpired:
		return "idle for longer than its lifetime", true
	case CauseOlder:
		return "idle for longer than --older-than", true
	case CauseSize:
		return "longest idle while over --max-size", true
	case CauseInterrupted:
		return "an earlier removal was cut short", true
	case CauseLoneSidecar:
		return "a sidecar with no database", true
	case CauseUninstall:
		return "uninstall", true
	}
	return string(c), false
}

// A Policy says which free databases [GC] removes. The zero Policy follows their lifetimes. With OlderThan or
// MaxSize those decide instead, for every lifetime but "keep"; a database goes if either says so.
type Policy struct {
	// OlderThan removes what has been idle at least that long.
	OlderThan *time.Duration
	// MaxSize removes the longest idle first, until the databases found fit in that many bytes.
	MaxSize *int64
	// Unmanaged lets OlderThan and MaxSize remove databases without a sidecar too.
	Unmanaged bool
}

func (p Policy) check() error {
	if p.OlderThan != nil && *p.OlderThan < 0 || p.MaxSize != nil && *p.MaxSize < 0 {
		return errors.New("OlderThan and MaxSize cannot be negative")
	}
	return nil
}

// facts are all that a verdict rests on, apart from whether the database is open.
type facts struct {
	exists      bool // the database file
	companions  bool
	interrupted bool // a marked removal covers everything that is there
	setAside    bool // there are aside files that no mark covers
	recognised  bool // it has SQLite's header, or is the very file that an owner claimed
	managed     bool // an owner has left a sidecar, readable or not
	lifetime    Lifetime
	lastUsed    time.Time
	evicted     bool // chosen to make room, and not used since
}

// A rule is a verdict on a free database.
type rule func(f facts, now time.Time) Cause

// remains judges what is not simply a database. It returns "" for one that is.
func remains(f facts) Cause {
	switch {
	case f.interrupted:
		return CauseInterrupted
	case f.setAside:
		return CauseSetAside
	case !f.exists && f.companions:
		return CauseMoved
	case !f.exists:
		return CauseLoneSidecar
	}
	return ""
}

// judge is gc's rule.
func (p Policy) judge(f facts, now time.Time) Cause {
	if cause := remains(f); cause != "" {
		return cause
	}
	idle := now.Sub(f.lastUsed)
	flags := p.OlderThan != nil || p.MaxSize != nil
	switch kind := f.lifetime.Kind; {
	case kind == lifetime.Unknown:
		return CauseUnreadable
	case !f.recognised:
		return CauseUnrecognised
	case kind == lifetime.Keep:
		return CauseKeep
	case !f.managed && (!flags || !p.Unmanaged):
		return CauseUnmanaged
	case kind == lifetime.None && !flags:
		return CauseNoLifetime
	case idle < 0:
		return CauseFuture
	case p.OlderThan != nil && idle >= *p.OlderThan:
		return CauseOlder
	case p.MaxSize != nil && f.evicted:
		return CauseSize
	case p.OlderThan != nil:
		return CauseRecent
	case p.MaxSize != nil:
		return CauseFits
	case kind == lifetime.Ephemeral:
		return CauseEphemeral
	case idle >= f.lifetime.Idle:
		return CauseExpired
	}
	return CauseNotExpired
}

// uninstallRule takes every database, whatever its lifetime.
func uninstallRule(f facts, _ time.Time) Cause {
	if cause := remains(f); cause != "" {
		return cause
	}
	if !f.recognised && !f.managed {
		return CauseUnrecognised
	}
	return CauseUninstall
}

// keepRule is for calls that only ask.
func keepRule(facts, time.Time) Cause { return CauseFree }
