package cleanup

import (
	"context"
	"errors"
	"slices"

	"github.com/ownerdb/ownerdb/internal/failpoint"
	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// CompactOptions are the options of [Compact].
type CompactOptions struct {
	Options
	// Fold brings a database's WAL or journal into its file.
	Fold func(path string) error
	// Vacuum, if set, gives a database's free pages back.
	Vacuum func(path string) error
	// DryRun writes nothing, and reports WouldCompact with an estimate.
	DryRun bool
}

// Compact is the part of upkeep.Compact that needs no SQLite. It fences each free database that has something to
// gain, one at a time, and calls the functions. What they change is no use of the database.
func Compact(ctx context.Context, paths []string, options CompactOptions) (*Report, error) {
	s, err := newSurvey(ctx, paths, options.Options, keepRule)
	if err != nil {
		return nil, err
	}
	found, err := s.lookAtAll(nil)
	if err != nil {
		return found.report(), err
	}
	seen := 0
	s.revisit(freeAmong(found.entries), func(e *entry, at *folder, place family.Place) {
		seen++
		s.tell(seen)
		done, err := s.compact(e, at, place, options)
		switch {
		case err != nil:
			e.removed(err)
		case done && options.DryRun:
			e.Action, e.Cause, e.Reason = WouldCompact, CauseAsked, reasonsToKeep[CauseAsked]
		case done:
			e.Action, e.Cause, e.Reason = Compacted, CauseAsked, reasonsToKeep[CauseAsked]
		}
	})
	s.findHolders(found.entries)
	return found.report(), ctx.Err()
}

func freeAmong(entries []*entry) []*entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return e.State != Free || e.Action != Kept })
}

var errNoHeader = errors.New("it has no SQLite header, so it is encrypted or unfinished")

// compact compacts one database if that gains anything, and brings its entry up to date.
func (s *survey) compact(e *entry, at *folder, place family.Place, options CompactOptions) (done bool, err error) {
	if e.LogBytes == 0 && (options.Vacuum == nil || !e.isDatabase) || !family.Exists(e.Path) {
		return false, nil
	}
	byFolding, byVacuum, readable := family.Shrinkable(e.Path)
	if options.Vacuum == nil {
		byVacuum = 0
	}
	switch {
	case !readable:
		return false, errNoHeader
	case e.LogBytes == 0 && byVacuum == 0, e.spareIfBarred(at, place):
		return false, nil
	case options.DryRun:
		e.Shrunk = max(0, byFolding+byVacuum)
		e.Bytes -= e.Shrunk
		return true, nil
	}
	locked := s.lock(e, place, sidecar.RoleFence, "ownerdb compact")
	if locked == nil {
		return false, nil
	}
	defer locked.Release()
	locked.Relax()
	before := locked.Size()
	if locked.Pending() {
		err = maintain(locked, options.Fold)
	}
	if err == nil && byVacuum > 0 {
		err = maintain(locked, options.Vacuum)
	}
	s.judge(e, &locked.Family)
	e.Shrunk = max(0, before-e.Bytes)
	return err == nil, err
}

// maintain lets SQLite work on a locked database, unless it could not read it.
func maintain(locked *family.Locked, work func(path string) error) error {
	if err := locked.Openable(); err != nil {
		return err
	}
	return locked.Maintain(func() error {
		defer failpoint.At("maintain.done")
		return work(locked.Dir.Join(locked.Name))
	})
}

// foldToMakeRoom folds the WALs that dead programs have left, which may spare every database.
func (c *collector) foldToMakeRoom(entries []*entry) {
	logged := slices.DeleteFunc(freeAmong(entries), func(e *entry) bool { return e.LogBytes == 0 })
	c.revisit(logged, func(e *entry, at *folder, place family.Place) {
		// One that cannot be folded counts as it is.
		_, _ = c.compact(e, at, place, CompactOptions{Fold: c.options.Fold, DryRun: c.options.DryRun})
	})
}
