package vfs

import (
	"net/url"

	"github.com/ownerdb/ownerdb/owner"
)

// GuestKey is the URI key of [owner.Options.Guest].
const GuestKey = owner.GuestKey

// Options describe an owner, and list the URI keys.
type Options = owner.Options

// ParseOptions is [owner.ParseOptions].
func ParseOptions(query url.Values) (Options, error) { return owner.ParseOptions(query) }

// The errors that an open can fail with, and what they tell. Find them with [errors.As].
type (
	// A SingletonError says that another singleton has the database, and names it.
	SingletonError = owner.SingletonError
	// A FencedError says that cleanup held the database for longer than the opener would wait, and names it.
	FencedError = owner.FencedError
	// A Holder is a live process that holds a database.
	Holder = owner.Holder
	// Status says whether an owner is serving.
	Status = owner.Status
)

// The statuses of an owner.
const (
	Starting = owner.Starting
	Ready    = owner.Ready
	Orphaned = owner.Orphaned
)
