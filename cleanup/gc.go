package cleanup

import (
	"context"
	"slices"

	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// GCOptions are the options of [GC].
type GCOptions struct {
	Options
	Policy
	// Exclude leaves out the databases and directories that match a glob. A glob matches the end of a path,
	// or a path from the working directory; "**" stands for any number of directories.
	Exclude []string
	// DryRun writes nothing, and reports WouldRemove in place of Removed.
	DryRun bool
	// States finds the State of every database. Otherwise one that would be kept anyway is not opened.
	States bool
}

// GC removes the databases that are free and, by the policy, no longer wanted. It stays on the file system of
// each path. A database that it cannot judge or remove is no error: the report gives the reason for each.
// When ctx is cancelled it returns what it has done so far, and the context's error.
func GC(ctx context.Context, paths []string, options GCOptions) (*Report, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	s, err := newSurvey(ctx, paths, options.Options, options.judge)
	if err != nil {
		return nil, err
	}
	if s.exclude, err = compileExclusions(options.Exclude, s.roots); err != nil {
		return nil, err
	}
	s.oneFilesystem = true
	probe := never // what is due is probed under its fence
	switch {
	case options.States || options.MaxSize != nil:
		probe = always
	case options.DryRun:
		probe = ifDue
	}
	w := walker{survey: s, visit: func(t target) (Database, bool) {
		d, listed := s.inspect(t, probe)
		if listed && !options.DryRun && (d.Action == WouldRemove || d.chores) {
			s.sweep(t, &d) // returns no hold, since nothing has been scanned yet
		}
		return d, listed
	}}
	report := w.run()

	// What is left: results that needed a process scan, lost a race, or must make room.
	const rounds = 4
	for round := 0; ; round++ {
		s.settle(report.Databases)
		if options.MaxSize != nil {
			evict(report.Databases, *options.MaxSize)
		}
		var due []*Database
		for i := range report.Databases {
			if d := &report.Databases[i]; d.Action == WouldRemove && !options.DryRun {
				due = append(due, d)
			}
		}
		if len(due) == 0 {
			return s.finish(report)
		}
		if round == rounds || ctx.Err() != nil {
			for _, d := range due {
				d.Action, d.Cause, d.Reason = Kept, CauseFree, "gc was cancelled, or found it in use at each try"
			}
			return s.finish(report)
		}
		s.sweepAll(due)
	}
}

// sweep fences a database and removes it if it is still due. If that takes a process scan,
// it returns the hold instead, for a batch.
func (s *survey) sweep(t target, d *Database) *hold {
	h := s.hold(t, d, sidecar.RoleSweep, "ownerdb gc")
	if h.held() && h.result.Action == WouldRemove {
		if h.blind {
			h.relax()
			return h
		}
		s.remove([]*hold{h}, false)
	}
	h.release()
	// Chores that cannot be done, for lack of rights, change nothing about a database that stays.
	if d.Due || h.result.State != Unknown {
		*d = h.result
	}
	return nil
}

// sweepAll sweeps in batches that fit the descriptor limit, and share a process scan where they need one.
func (s *survey) sweepAll(due []*Database) {
	for batch := range slices.Chunk(due, max(1, min(chunkSize, (osfile.Limit()-spareDescriptors)/3))) {
		var holds []*hold
		var results []*Database
		s.revisit(batch, func(t target, d *Database) {
			if h := s.sweep(t, d); h != nil {
				holds, results = append(holds, h), append(results, d)
			}
		})
		s.remove(holds, false)
		for i, h := range holds {
			h.release()
			*results[i] = h.result
		}
	}
}

// evict chooses the longest idle databases until the rest fit in limit.
func evict(results []Database, limit int64) {
	var total int64
	var candidates []*Database
	for i := range results {
		d := &results[i]
		if d.Action == Kept || d.Action == Failed {
			total += d.Bytes
		}
		if d.evictable && d.Action == Kept && d.State != InUse {
			candidates = append(candidates, d)
		}
	}
	slices.SortStableFunc(candidates, func(a, b *Database) int { return a.LastUsed.Compare(b.LastUsed) })
	for _, d := range candidates {
		if total <= limit {
			return
		}
		if d.Due = true; d.State == Free {
			total -= d.Bytes
			d.Action, d.Cause, d.evicted = WouldRemove, CauseSize, d.LastUsed.UnixNano()
			d.Reason, _ = CauseSize.describe()
		}
	}
}
