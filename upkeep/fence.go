// Package upkeep is the part of ownerdb's housekeeping that needs SQLite itself. Package cleanup has the rest.
package upkeep

import (
	"context"
	"errors"
	"fmt"

	"github.com/ncruces/go-sqlite3"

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
	if err := guard.Fold(fold); err != nil && options.NotFolded != nil {
		options.NotFolded(err)
	}
	return guard, nil
}

// fold opens a fenced database without claiming it. The first read rolls back a journal, and closing
// deletes a WAL that has been checkpointed.
func fold(path string) error {
	conn, err := sqlite3.OpenFlags(path, sqlite3.OPEN_READWRITE)
	if err == nil {
		if err = conn.Exec("PRAGMA schema_version"); err == nil {
			_, _, err = conn.WALCheckpoint("main", sqlite3.CHECKPOINT_TRUNCATE)
		}
		err = errors.Join(err, conn.Close())
	}
	if err != nil {
		return fmt.Errorf("%s needs its WAL or journal, which cannot be folded into it: %w", path, err)
	}
	return nil
}
