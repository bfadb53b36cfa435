package cleanup

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/ownerdb/ownerdb/internal/claim"
	"github.com/ownerdb/ownerdb/internal/failpoint"
	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// DefaultDrainWait ends a drain before the openers that it holds up would give up by default.
const DefaultDrainWait = claim.DefaultWait - time.Second

// A drain is a guard's bars, raised ahead of the guard while the databases are still in use.
type drain struct{ bars *Guard }

func (d *drain) started() bool { return d.bars != nil }

// start raises the bars and asks the owners to leave, unless it has already, or another guard is or may be ahead of this one.
func (d *drain) start(s *survey) error {
	if d.started() {
		return nil
	}
	g := newGuard(s)
	if stoppedAt, err := g.barNames(*d); stoppedAt != "" {
		g.Release()
		return nil
	} else if err != nil {
		g.Release()
		return err
	}
	var taken atomic.Bool
	s.walk(func(*entry, *folder, family.Place) []string { return nil }, func(at *folder, exposed bool) error {
		if !exposed && g.barredFolder(at) == nil {
			return nil
		}
		shared, err := g.barFolder(at, true, *d)
		if shared {
			taken.Store(true)
		}
		return err
	})
	if taken.Load() {
		g.Release()
		return nil
	}
	d.bars = g
	var errs []error
	g.folders(func(at *folder) {
		if err := at.Raise(sidecar.Draining); !errors.Is(err, osfile.ErrBusy) {
			errs = append(errs, err)
		}
	})
	failpoint.At("drain.started")
	return errors.Join(errs...)
}

// end lowers the bars, and closing their folders lowers the flag.
func (d *drain) end() {
	if d.started() {
		d.bars.Release()
	}
}
