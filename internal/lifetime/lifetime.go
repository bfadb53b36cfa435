// Package lifetime says how long a database is wanted, and reads and writes durations.
package lifetime

import (
	"fmt"
	"strings"
	"time"
	"unicode"
)

// Kind is the class of a lifetime. Its values are stored in sidecars.
type Kind uint8

// The kinds of lifetime.
const (
	None      Kind = iota // removed only when gc's flags say so
	Ephemeral             // removed once no owner is left
	Timed                 // removed after a time of idleness
	Keep                  // never removed by gc
	Unknown               // the sidecar cannot be read; never stored, and never removed by gc
)

// A Lifetime says when gc may remove a free database. The zero value is "none".
type Lifetime struct {
	Kind Kind
	Idle time.Duration // for Timed
}

// Parse reads "ephemeral", "keep", "none" or a duration.
func Parse(s string) (Lifetime, error) {
	word := strings.ToLower(strings.TrimSpace(s))
	for _, l := range []Lifetime{{Kind: None}, {Kind: Ephemeral}, {Kind: Keep}} {
		if word == l.String() {
			return l, nil
		}
	}
	if !strings.ContainsFunc(word, unicode.IsDigit) {
		return Lifetime{}, fmt.Errorf("bad lifetime %q: write ephemeral, keep, none or a duration such as 14d", s)
	}
	idle, err := ParseDuration(s)
	if err != nil {
		return Lifetime{}, fmt.Errorf("bad lifetime: %w", err)
	}
	return Lifetime{Kind: Timed, Idle: idle}, nil
}

// String returns the form that [Parse] reads.
func (l Lifetime) String() string {
	switch l.Kind {
	case Ephemeral:
		return "ephemeral"
	case Timed:
		return FormatDuration(l.Idle)
	case Keep:
		return "keep"
	case Unknown:
		return "unknown"
	}
	return "none"
}

// MarshalText implements [encoding.TextMarshaler].
func (l Lifetime) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (l *Lifetime) UnmarshalText(b []byte) (err error) {
	if *l = (Lifetime{Kind: Unknown}); string(b) != l.String() {
		*l, err = Parse(string(b))
	}
	return err
}

// Valid reports whether l can be stored.
func (l Lifetime) Valid() bool { return l.Kind <= Keep && l.Idle >= 0 }

// Expires reports whether gc without flags ever removes a database with this lifetime.
func (l Lifetime) Expires() bool { return l.Kind == Ephemeral || l.Kind == Timed }

// Outlasts reports whether l keeps data longer than other.
func (l Lifetime) Outlasts(other Lifetime) bool {
	rank := [...]int{Ephemeral: 0, Timed: 1, None: 2, Keep: 3, Unknown: 3}
	return rank[l.Kind] > rank[other.Kind] || l.Kind == other.Kind && l.Idle > other.Idle
}

// Longer returns the one of a and b that keeps data longer.
func Longer(a, b Lifetime) Lifetime {
	if b.Outlasts(a) {
		return b
	}
	return a
}
