package owner

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ownerdb/ownerdb/internal/claim"
	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/text"
)

// GuestKey is the URI key of [Options.Guest].
const GuestKey = "_owner_guest"

// Options describe an owner.
type Options struct {
	// Label names the owner in status output and errors: at most 128 bytes. The URI key is _owner.
	Label string
	// Lifetime is "ephemeral", a duration such as "14d", "keep", or "none". Left empty it counts as "none",
	// which another owner may later shorten to a duration. The URI key is _owner_lifetime.
	Lifetime string
	// Singleton refuses the open while another singleton has the database. The URI key is _owner_singleton.
	Singleton bool
	// Guest is for backups and the like. It protects the database while it is open, but creates no sidecar,
	// changes no lifetime, and does not restart the idle time. The URI key is _owner_guest.
	Guest bool
	// Wait is how long an open waits for a fence: 5 seconds if 0, not at all if negative.
	// The URI key is _owner_wait, where 0 means not at all.
	Wait time.Duration
	// ReadyWithin and TiedToParent are recorded in the stamp, so that an orphan can be told from a healthy
	// owner. Only package ownerdb also acts on them. They have no URI key.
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
		value := values[0]
		if value == "" && slices.Contains([]string{"_owner_singleton", GuestKey, "_owner_wait"}, key) && len(values) == 1 {
			continue // as for the driver's other keys, an empty value leaves the default
		}
		switch key {
		case "_owner":
			o.Label = value
		case "_owner_lifetime":
			o.Lifetime = value
		case "_owner_singleton":
			o.Singleton, err = text.ParseBool(value)
		case GuestKey:
			o.Guest, err = text.ParseBool(value)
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
			_, err = claim.Options(o).Request()
		}
		if err != nil {
			return Options{}, fmt.Errorf("%q: %w", key, err)
		}
	}
	return o, nil
}
