package owner

import (
	"time"

	"github.com/ownerdb/ownerdb/internal/lifetime"
)

// A LifetimeKind is the class of a [Lifetime].
type LifetimeKind = lifetime.Kind

// The kinds of lifetime.
const (
	None       = lifetime.None      // removed only by age or to make room
	Ephemeral  = lifetime.Ephemeral // removed once no owner is left
	Timed      = lifetime.Timed     // removed after a time of idleness
	Keep       = lifetime.Keep      // never removed by gc
	Unreadable = lifetime.Unknown   // the sidecar cannot be read; never stored, and never removed by gc
)

// A Lifetime says when gc may remove a free database. The zero value is "none".
type Lifetime struct {
	Kind LifetimeKind
	Idle time.Duration // for Timed
}

// ParseLifetime reads "ephemeral", "keep", "none" or a duration such as "14d".
func ParseLifetime(s string) (Lifetime, error) {
	l, err := lifetime.Parse(s)
	return Lifetime(l), err
}

// String returns the form that [ParseLifetime] reads.
func (l Lifetime) String() string { return lifetime.Lifetime(l).String() }

// MarshalText implements [encoding.TextMarshaler].
func (l Lifetime) MarshalText() ([]byte, error) { return lifetime.Lifetime(l).MarshalText() }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (l *Lifetime) UnmarshalText(b []byte) error { return (*lifetime.Lifetime)(l).UnmarshalText(b) }

// Expires reports whether gc ever removes a database with this lifetime of its own accord.
func (l Lifetime) Expires() bool { return lifetime.Lifetime(l).Expires() }

// Outlasts reports whether l keeps data longer than other.
// From shortest to longest they are ephemeral, the durations, none and keep.
func (l Lifetime) Outlasts(other Lifetime) bool {
	return lifetime.Lifetime(l).Outlasts(lifetime.Lifetime(other))
}
