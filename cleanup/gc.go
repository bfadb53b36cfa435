package cleanup

import (
	"context"
	"slices"

	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// GCOptions are the options of [GC].
type GCOptions struct {
	Options
	Policy
	// Exclude leaves out the directories that match a glob, and the databases with a file that does. A glob matches
	// the end of a path, or a path from the working directory; "**" stands for any number of directories.
	Exclude []string
	// DryRun writes nothing, and reports WouldRemove in place of Removed.
	DryRun bool
	// States finds the State of every database. Otherwise one that would be kept anyway is not opened.
	States bool
	// Confirm, if set, is shown what would go, if anything would. Only that may then be removed.
	// If it says no, GC returns [ErrDeclined].
	Confirm func(*Report) bool
	// Trash, if set, is a folder to which databases are moved instead, under their paths below the directory in
	// which they were found. There they have a lifetime of 7 days, and [Move] brings one back. It is not searched.
	Trash string
	// Fold, if set, is called as by [Compact] before MaxSize removes anything. upkeep.GC sets it.
	Fold func(path string) error
}

// GC removes the databases that are free and, by the policy, no longer wanted. It stays on the file system of
// each path. A database that it cannot judge or remove is no error: the report gives the reason for each.
// When ctx is cancelled it returns what it has done so far, and the context's error.
func GC(ctx context.Context, paths []string, options GCOptions) (*Report, error) {
	c := collector{options: options}
	if options.Confirm != nil && !options.DryRun {
		c.options.DryRun = true
		plan, err := c.collect(ctx, paths)
		if err != nil {
			return nil, err
		}
		if c.approved = plan.due(); len(c.approved) > 0 && !options.Confirm(c.report(plan)) {
			return plan.unchanged(), ErrDeclined
		}
		c.options.DryRun, c.options.MissingOK = false, true
	}
	found, err := c.collect(ctx, paths)
	if found == nil {
		return nil, err
	}
	return c.report(found), err
}

// A collector is one call of GC.
type collector struct {
	*survey
	options  GCOptions
	approved map[string]bool // nil if nobody was asked
	trash    string          // resolved
}

// collect takes each database through these steps: find it (walk), look at it and judge it (look),
// lock it, look and judge again (lock), and remove it (family.Remove).
func (c *collector) collect(ctx context.Context, paths []string) (found *findings, err error) {
	if err := c.options.check(); err != nil {
		return nil, err
	}
	if c.survey, err = newSurvey(ctx, paths, c.options.Options, c.options.judge); err != nil {
		return nil, err
	}
	if c.exclude, err = compileExclusions(c.options.Exclude, c.roots); err != nil {
		return nil, err
	}
	if err := c.findTrash(); err != nil {
		return nil, err
	}
	c.oneFilesystem, c.evicting = true, c.options.MaxSize != nil
	ask := never // what is due is asked about under its lock
	switch {
	case c.options.States || c.options.MaxSize != nil:
		ask = always
	case c.options.DryRun:
		ask = ifDue
	}
	found = c.walk(func(e *entry, at *folder, place family.Place) []string {
		strangers := c.look(e, place, ask)
		switch {
		case !c.hasWork(e):
		case osfile.MacOS: // no lock can be had before the scan, and trying would only hold up openers
			c.look(e, place, always)
		default:
			c.sweep(e, at, place) // returns nothing to hold, since there has been no process scan yet
		}
		return strangers
	}, nil)

	if !c.options.DryRun {
		found.drafts = slices.DeleteFunc(found.drafts, func(path string) bool {
			_, barred, doubt := sidecar.Barred(path)
			return barred || doubt != nil
		})
		c.discardDrafts(found)
	}

	// What is left needed a process scan, lost a race, or must make room.
	const rounds = 4
	tooLarge := func() bool { return c.evicting && keptBytes(found.entries) > *c.options.MaxSize }
	for round := 0; ; round++ {
		c.findHolders(found.entries)
		if c.options.DryRun || tooLarge() { // a dry run never comes to sweep, and evict must choose among what can go
			mayGo := slices.DeleteFunc(slices.Clone(found.entries), func(e *entry) bool { return e.State != Free || !e.Due && !e.mayMakeRoom })
			c.revisit(mayGo, func(e *entry, at *folder, place family.Place) { e.spareIfBarred(at, place) })
		}
		if c.evicting {
			if round == 0 && c.options.Fold != nil && tooLarge() {
				c.foldToMakeRoom(found.entries)
			}
			evict(found.entries, *c.options.MaxSize)
		}
		left := slices.DeleteFunc(slices.Clone(found.entries), func(e *entry) bool { return !c.hasWork(e) })
		if len(left) == 0 {
			return found, ctx.Err()
		}
		if round == rounds || ctx.Err() != nil {
			for _, e := range left {
				if e.Action == WouldRemove {
					e.spare("gc was cancelled, or found it in use at each try")
				}
			}
			return found, ctx.Err()
		}
		c.sweepInBatches(left)
	}
}

func (c *collector) hasWork(e *entry) bool {
	return !c.options.DryRun && (e.Action == WouldRemove || e.needsRecovery)
}

// sweep locks a database, and removes it if it is still due. If only a process scan can tell that it is safe
// to remove, sweep returns it locked instead, so that one scan serves a batch.
func (c *collector) sweep(e *entry, at *folder, place family.Place) *family.Locked {
	// Locking creates a sidecar and may remove it again, so it must not come near one that a fenced command is restoring.
	if e.spareIfBarred(at, place) {
		return nil
	}
	before := *e
	locked := c.lock(e, place, sidecar.RoleSweep, "ownerdb gc")
	if e.State == Unknown && !before.Due && !e.needsScan {
		*e = before // it stays anyway, and what could not be recovered changes nothing about that
	}
	e.needsRecovery = false
	if locked == nil {
		return nil
	}
	if e.Action == WouldRemove && c.approved != nil && !c.approved[e.Path] && !e.loneSidecar {
		e.spare("it became due after the question was asked")
	}
	if e.Action == WouldRemove {
		e.spareIfBarred(at, place) // a guard may have come since, and its command replaced the database
	}
	if e.Action == WouldRemove && c.trash != "" && locked.Files[family.DB].Exists {
		c.putInTrash(e, locked)
	} else if e.Action == WouldRemove {
		if locked.Answer.ByScan {
			locked.Relax()
			return locked
		}
		e.removed(family.Remove(c.ctx, []*family.Locked{locked}, false)[0])
	}
	locked.Release()
	return nil
}

// sweepInBatches sweeps in batches that fit the descriptor limit.
func (c *collector) sweepInBatches(entries []*entry) {
	for batch := range slices.Chunk(entries, max(1, min(chunkSize, (osfile.Limit()-spareDescriptors)/3))) {
		var held heldSet
		c.revisit(batch, func(e *entry, at *folder, place family.Place) {
			if locked := c.sweep(e, at, place); locked != nil {
				held.add(e, at, locked)
			}
		})
		held.remove(c.ctx, false)
		held.release()
	}
}

func (c *collector) report(found *findings) *Report {
	c.planTrash(found.entries)
	r := found.report()
	if limit := c.options.MaxSize; limit != nil {
		r.BytesOverLimit = max(0, keptBytes(found.entries)-*limit)
	}
	return r
}

func keptBytes(entries []*entry) (total int64) {
	for _, e := range entries {
		// What waits in a trash below the path must not push live databases out.
		waits := e.InTrash && !e.mayMakeRoom
		if (e.Action == Kept || e.Action == Failed) && !e.loneSidecar && !waits {
			total += e.Bytes
		}
	}
	return total
}

// evict chooses the longest idle databases until the rest fit in limit.
func evict(entries []*entry, limit int64) {
	candidates := slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return e.Action != Kept || !e.mayMakeRoom })
	slices.SortStableFunc(candidates, func(a, b *entry) int { return a.LastUsed.Compare(b.LastUsed) })
	total := keptBytes(entries)
	for _, e := range candidates {
		if total <= limit {
			return
		}
		if e.State == InUse {
			continue
		}
		e.Due = true
		if e.State == Free {
			total -= e.Bytes
			e.Action, e.Cause, e.evicted = WouldRemove, CauseSize, true
			e.Reason, _ = CauseSize.describe()
		}
	}
}
