package upkeep

import (
	"context"
	"fmt"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/family"
)

// Restore replaces the database at path with a copy of backup, or creates it. The copy is checked before anything
// is fenced, and takes the name in one step. It gets the permissions, user and group of the old file, and no old
// WAL or journal is replayed into it. The lifetime "keep" holds, and a shorter one ends.
//
// The old database is kept beside the new one for 7 days, as in the trash. The report's To says where.
// If the database is in use or unknown, Restore returns a [*cleanup.NotFreeError].
func Restore(ctx context.Context, backup, path string, options cleanup.CheckOptions) (*cleanup.Report, error) {
	copier := copier{label: "ownerdb restore", wait: DefaultBackupWait, progress: family.Tally(options.Copying)}
	return cleanup.Replace(ctx, backup, path, cleanup.ReplaceOptions{
		CheckOptions: options,
		Fold:         folder(ctx),
		Write: func(source, draft string) error {
			_, err := copier.snapshot(ctx, source, draft)
			if err == nil {
				err = verify(ctx, draft)
			}
			if err != nil {
				return fmt.Errorf("%s was not restored: %w", backup, err)
			}
			return nil
		},
	})
}
