package claim

import (
	"fmt"
	"time"

	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// Options are what users say of an owner. They convert from owner.Options, which documents the fields.
type Options struct {
	Label        string
	Lifetime     string
	Singleton    bool
	Guest        bool
	Wait         time.Duration
	ReadyWithin  time.Duration
	TiedToParent bool
}

// Request checks the options and puts them in the protocol's terms.
func (o Options) Request() (Request, error) {
	r := Request{Role: sidecar.RoleOwner, Label: o.Label, Singleton: o.Singleton, Wait: o.Wait, Tied: o.TiedToParent}
	if o.Guest {
		r.Role, r.Passive = sidecar.RoleGuest, true
	}
	if o.Wait == 0 {
		r.Wait = DefaultWait
	}
	if o.ReadyWithin < 0 {
		return r, fmt.Errorf("ReadyWithin is negative: %v", o.ReadyWithin)
	}
	if o.ReadyWithin > 0 {
		r.ReadyBy = time.Now().Add(o.ReadyWithin)
	}
	if o.Lifetime != "" {
		l, err := lifetime.Parse(o.Lifetime)
		if err != nil {
			return r, err
		}
		r.Lifetime = &l
	}
	return r, sidecar.CheckLabel(o.Label)
}
