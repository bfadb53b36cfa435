package upkeep

import (
	"context"

	"github.com/ownerdb/ownerdb/cleanup"
)

// CompactOptions are the options of [Compact].
type CompactOptions struct {
	cleanup.Options
	// Vacuum also rebuilds each database that has free pages, so that the file system gets them back. That needs
	// room for up to two copies of it, and may renumber the rowids of a table without an INTEGER PRIMARY KEY.
	Vacuum bool
	// DryRun writes nothing, and reports WouldCompact with an estimate.
	DryRun bool
}

// Compact folds into each free database at or below paths what a dead program has left in its WAL or journal.
// That is no use of the database, and changes no lifetime. A database that is in use is passed over, and one
// that cannot be compacted is no error: the report gives the reason for each.
func Compact(ctx context.Context, paths []string, options CompactOptions) (*cleanup.Report, error) {
	o := cleanup.CompactOptions{Options: options.Options, Fold: folder(ctx), DryRun: options.DryRun}
	if options.Vacuum {
		o.Vacuum = func(path string) error { return alone(ctx, path, "VACUUM") }
	}
	return cleanup.Compact(ctx, paths, o)
}

// GC is [cleanup.GC], except that it folds as [Compact] does before MaxSize removes anything.
func GC(ctx context.Context, paths []string, options cleanup.GCOptions) (*cleanup.Report, error) {
	options.Fold = folder(ctx)
	return cleanup.GC(ctx, paths, options)
}
