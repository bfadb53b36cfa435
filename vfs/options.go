package vfs

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3/util/sql3util"

	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// GuestKey is the URI key of [Options.Guest].
const GuestKey = "_owner_guest"

// Options describe an owner.
type Options struct {
	// Label names the owner in status output and errors: at most 128 bytes. The URI key is _owner.
	Label string
	// Lifetime is "ephemeral", a duration such as "14d", "keep", or "none", which is the default.
	// The URI key is _owner_lifetime.
	Lifetime string
	// Singleton refuses the open while another singleton has the database. The URI key is _owner_singleton.
	Singleton bool
	// Guest protects the database while it is open, but creates no sidecar and changes no lifetime.
	// Read-only opens are always guests. The URI key is _owner_guest.
	Guest bool
	// Wait is how long an open waits for a fence: 5 seconds if 0, not at all if negative.
	// The URI key is _owner_wait, where 0 means not at all.
	Wait time.Duration
	// ReadyWithin and TiedToParent are recorded in the stamp, so that an orphan can be told from a healthy
	// owner. Package ownerdb also acts on them. They have no URI key.
	ReadyWithin  time.Duration
	TiedToParent bool
}

// ParseOptions reads the keys that start with _owner, and refuses one that it does not know.
func ParseOptions(query url.Values) (o Options, err error) {
	for _, key := range slices.Sorted(maps.Keys(query)) {
		values := query[key]
		if !strings.HasPrefix(strings.ToLower(key), "_owner") || len(values) == 0 {
			continue
		}
		switch value := values[0]; key {
		case "_owner":
			o.Label = value
		case "_owner_lifetime":
			o.Lifetime = value
		case "_owner_singleton":
			o.Singleton, err = parseBool(value)
		case GuestKey:
			o.Guest, err = parseBool(value)
		case "_owner_wait":
			if o.Wait, err = lifetime.ParseDuration(value); o.Wait == 0 {
				o.Wait = -1
			}
		default:
			err = errors.New("unknown key; the keys are _owner, _owner_lifetime, _owner_singleton, _owner_wait and " + GuestKey)
		}
		if err == nil && len(slices.Compact(slices.Clone(values))) > 1 {
			err = errors.New("given twice, with different values")
		}
		if err == nil {
			_, err = o.request()
		}
		if err != nil {
			return Options{}, fmt.Errorf("%q: %w", key, err)
		}
	}
	return o, nil
}

func parseBool(s string) (bool, error) {
	if value, ok := sql3util.ParseBool(s); ok {
		return value, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", s)
}

// request checks the options and puts them in the protocol's terms.
func (o Options) request() (r sidecar.Request, err error) {
	r = sidecar.Request{
		Role: sidecar.RoleOwner, Label: o.Label, Lifetime: new(lifetime.Lifetime),
		Singleton: o.Singleton, Wait: o.Wait, Tied: o.TiedToParent,
	}
	if o.Guest {
		r.Role = sidecar.RoleGuest
	}
	if o.Wait == 0 {
		r.Wait = sidecar.DefaultWait
	}
	if o.ReadyWithin < 0 {
		return r, fmt.Errorf("ReadyWithin is negative: %v", o.ReadyWithin)
	}
	if o.ReadyWithin > 0 {
		r.ReadyBy = time.Now().Add(o.ReadyWithin)
	}
	if o.Lifetime != "" {
		if *r.Lifetime, err = lifetime.Parse(o.Lifetime); err != nil {
			return r, err
		}
	}
	return r, sidecar.CheckLabel(o.Label)
}
