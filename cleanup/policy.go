package cleanup

import (
	"cmp"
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
	CauseLoneKept     Cause = "lone-sidecar-kept"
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

// CauseAsked is the cause of a move, a backup, a restore or a compaction.
const CauseAsked Cause = "asked"

// describe returns the cause in words, and whether it is one for removing.
func (c Cause) describe() (reason string, due bool) {
	if reason, due = reasonsToRemove[c]; due {
		return reason, true
	}
	return cmp.Or(reasonsToKeep[c], string(c)), false
}

var reasonsToKeep = map[Cause]string{
	CauseKeep:         "its lifetime is keep",
	CauseNoLifetime:   "no lifetime",
	CauseUnmanaged:    "unmanaged",
	CauseNotExpired:   "not yet idle for its declared duration",
	CauseRecent:       "used too recently",
	CauseFits:         "fits",
	CauseAsked:        "as asked",
	CauseFuture:       "last used in the future; check the clock and the files' times",
	CauseUnreadable:   "the sidecar is damaged, so the lifetime is unknown until it is opened or given one",
	CauseUnrecognised: "has no SQLite header and no owner has vouched for what it holds, so it stays",
	CauseMoved:        "a WAL or journal without its database, which may have been moved",
	CauseSetAside:     "files named NAME-owner~N were set aside by a removal and used since; move or delete them",
	CauseLoneKept:     "it holds the lifetime of a database that may come back",
}

var reasonsToRemove = map[Cause]string{
	CauseEphemeral:   "ephemeral, and no owner is left",
	CauseExpired:     "idle for longer than its lifetime",
	CauseOlder:       "idle for longer than the age limit",
	CauseSize:        "longest idle while over the size limit",
	CauseInterrupted: "an earlier removal was cut short",
	CauseLoneSidecar: "a sidecar with no database",
	CauseUninstall:   "uninstall",
}

// DefaultMinIdle is long enough for a server to restart.
const DefaultMinIdle = 10 * time.Minute

// A Policy says which free databases [GC] removes. The zero Policy follows their lifetimes. With OlderThan or
// MaxSize, a database goes if either says so, but not before a duration that was declared for it has ended.
// One whose lifetime is "keep" always stays.
type Policy struct {
	// OlderThan removes what has been idle at least that long.
	OlderThan *time.Duration
	// MaxSize removes the longest idle first, until the databases found fit in that many bytes.
	MaxSize *int64
	// MinIdle is how long a database must have been idle for MaxSize to take it. Nil means [DefaultMinIdle].
	MinIdle *time.Duration
	// IgnoreLifetimes lets OlderThan and MaxSize remove a database before its duration has ended.
	IgnoreLifetimes bool
	// Unmanaged lets OlderThan and MaxSize remove databases without a sidecar too.
	Unmanaged bool
}

func (p Policy) check() error {
	if p.OlderThan != nil && *p.OlderThan < 0 || p.MaxSize != nil && *p.MaxSize < 0 || p.minIdle() < 0 {
		return errors.New("OlderThan, MaxSize and MinIdle cannot be negative")
	}
	return nil
}

func (p Policy) minIdle() time.Duration {
	if p.MinIdle == nil {
		return DefaultMinIdle
	}
	return *p.MinIdle
}

// facts are all that a verdict rests on, apart from whether the database is open.
type facts struct {
	exists      bool // the database file
	companions  bool
	interrupted bool // a marked removal covers everything that is there
	setAside    bool // there are aside files that no mark covers
	recognised  bool // it is known to be a database
	named       bool // the caller gave this very path
	encrypted   bool // it is not recognised, but has every other sign of a database
	managed     bool // an owner has left a sidecar, readable or not
	lifetime    lifetime.Lifetime
	floor       time.Duration // the longest duration that is declared for it
	lastUsed    time.Time
	evicted     bool // chosen to make room, and not used since
}

// A rule is a verdict on a free database.
type rule func(f facts, now time.Time) Cause

// judge is gc's rule.
func (p Policy) judge(f facts, now time.Time) Cause {
	idle, kind := now.Sub(f.lastUsed), f.lifetime.Kind
	limited := p.OlderThan != nil || p.MaxSize != nil
	promised := idle < f.floor && f.floor > 0 && (!limited || !p.IgnoreLifetimes)
	switch {
	case f.interrupted:
		return CauseInterrupted
	case f.setAside:
		return CauseSetAside
	case !f.exists && f.companions:
		return CauseMoved
	case !f.exists && (kind == lifetime.Keep || promised):
		return CauseLoneKept
	case !f.exists:
		return CauseLoneSidecar
	case kind == lifetime.Unknown:
		return CauseUnreadable
	case !f.recognised:
		return CauseUnrecognised
	case kind == lifetime.Keep:
		return CauseKeep
	case !f.managed && (!limited || !p.Unmanaged):
		return CauseUnmanaged
	case kind == lifetime.None && !limited:
		return CauseNoLifetime
	case idle < 0:
		return CauseFuture
	case promised:
		return CauseNotExpired
	case limited:
		return p.judgeByLimits(idle, f.evicted)
	case kind == lifetime.Ephemeral:
		return CauseEphemeral
	}
	return CauseExpired
}

func (p Policy) judgeByLimits(idle time.Duration, evicted bool) Cause {
	mayMakeRoom := p.MaxSize != nil && idle >= p.minIdle()
	switch {
	case p.OlderThan != nil && idle >= *p.OlderThan:
		return CauseOlder
	case mayMakeRoom && evicted:
		return CauseSize
	case mayMakeRoom && p.OlderThan == nil:
		return CauseFits
	}
	return CauseRecent
}

// uninstallRule takes every database, whatever its lifetime, and what is left of one that was deleted by hand.
func uninstallRule(f facts, _ time.Time) Cause {
	switch {
	case f.interrupted:
		return CauseInterrupted
	case f.setAside:
		return CauseSetAside
	case !f.exists && !f.companions:
		return CauseLoneSidecar
	case f.managed || f.recognised || f.named && (f.encrypted || !f.exists):
		return CauseUninstall
	case !f.exists:
		return CauseMoved
	}
	return CauseUnrecognised
}

// keepRule is for calls that only ask.
func keepRule(facts, time.Time) Cause { return CauseFree }
