package upkeep

import (
	"context"

	"github.com/ownerdb/ownerdb/cleanup"
)

// FenceOptions are the options of [Fence].
type FenceOptions struct {
	cleanup.CheckOptions
	// NotFolded, if set, is told why a database's WAL or journal has to stay beside it.
	NotFolded func(error)
}

// Fence is [cleanup.Fence], and then brings into each database file what a dead program has left in its WAL or
// journal. So a copy of the one file is complete, and nothing is left to be replayed into a file that replaces it.
// That is no use of the database. One that cannot be folded, such as an encrypted one, is fenced as it is.
func Fence(ctx context.Context, paths []string, options FenceOptions) (*cleanup.Guard, error) {
	guard, err := cleanup.Fence(ctx, paths, options.CheckOptions)
	if err != nil {
		return nil, err
	}
	if err := guard.Fold(folder(ctx)); err != nil && options.NotFolded != nil {
		options.NotFolded(err)
	}
	return guard, nil
}
