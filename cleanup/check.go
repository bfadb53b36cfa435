package cleanup

import (
	"context"
	"time"

	"github.com/ownerdb/ownerdb/internal/backoff"
)

// Inspect reports who holds each database and what [GC] would do with the zero Policy. It writes nothing.
func Inspect(ctx context.Context, paths []string, options Options) (*Report, error) {
	s, err := newSurvey(ctx, paths, options, Policy{}.judge)
	if err != nil {
		return nil, err
	}
	found, err := s.lookAtAllAndBars()
	return found.report(), err
}

// CheckOptions are the options of [Check] and [Fence].
type CheckOptions struct {
	Options
	// Wait is how long to wait for databases that are in use.
	Wait time.Duration
	// Drain makes new owners wait too, and tells the present ones through their Asked channels, so that a database
	// which is always busy gets its turn. Without a Wait it waits for [DefaultDrainWait]. [Check] never drains.
	Drain bool
}

// Check reports the state of each database, and writes nothing. [Report.State] has the answer for all.
// A database that is free may be opened a moment later: to act on the answer, use [Fence].
func Check(ctx context.Context, paths []string, options CheckOptions) (*Report, error) {
	found, err := await(ctx, paths, options, keepRule)
	if found == nil {
		return nil, err
	}
	return found.report(), err
}

// await looks until nothing is in use, or the wait has passed.
func await(ctx context.Context, paths []string, options CheckOptions, rule rule) (*findings, error) {
	return whileInUse(ctx, options.Wait, func() (*findings, error) {
		s, err := newSurvey(ctx, paths, options.Options, rule)
		if err != nil {
			return nil, err
		}
		options.MissingOK = true // an owner that leaves may take its database along
		return s.lookAtAllAndBars()
	})
}

// whileInUse repeats try until nothing that it finds is in use, or wait has passed.
func whileInUse(ctx context.Context, wait time.Duration, try func() (*findings, error)) (*findings, error) {
	deadline := time.Now().Add(wait)
	var timer backoff.Timer
	for {
		start := time.Now()
		found, err := try()
		if err != nil || found.state() != InUse || !time.Now().Before(deadline) {
			return found, err
		}
		// Resting as long as the look took keeps a long wait on a large tree from taking a whole core.
		select {
		case <-time.After(min(time.Since(start), time.Until(deadline))):
			timer.Pause(ctx, wait)
		case <-ctx.Done():
			return found, ctx.Err()
		}
	}
}
