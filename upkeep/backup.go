package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// DefaultBackupWait outlasts any ordinary transaction.
const DefaultBackupWait = 30 * time.Second

// copiers work side by side, because small copies mostly wait for the disk, which serves their syncs together.
const copiers = 16

// BackupOptions are the options of [Backup].
type BackupOptions struct {
	cleanup.Options
	// Wait is how long to wait for each database's fence or writer. Zero means [DefaultBackupWait].
	Wait time.Duration
}

// Backup copies a database as of one moment, while any program may write to it. If dest is a folder, or ends in a
// separator, the copy goes into it. If source is a folder, every database below it goes to the same path below
// dest, each as of its own moment, except what is in a trash or below dest.
//
// A copy is one file, and appears whole and synced or not at all. It overwrites nothing, is as private as its
// source, and has no sidecar and so no lifetime. A backup is no use of the source.
//
// Backup goes on after a database that fails. It returns the report, and all those errors.
func Backup(ctx context.Context, source, dest string, options BackupOptions) (*cleanup.Report, error) {
	mapping, err := family.Map(source, dest)
	if err != nil {
		return nil, err
	}
	mapping.Shared = !mapping.Folders
	report, err := cleanup.Inspect(ctx, []string{source}, options.Options)
	if err != nil {
		return nil, err
	}
	report.LoneSidecars = nil
	report.Databases = slices.DeleteFunc(report.Databases, func(d cleanup.Database) bool {
		return mapping.Folders && family.Within(d.Path, mapping.To) && family.Within(mapping.To, mapping.From)
	})
	if !mapping.Folders && (len(report.Databases) != 1 || report.Databases[0].Path != mapping.From) && !options.MissingOK {
		return nil, fmt.Errorf("%s is no database", source)
	}
	b := &backup{options: options, mapping: mapping}
	b.copier = copier{"ownerdb backup", cmp.Or(options.Wait, DefaultBackupWait), family.Tally(options.Copying)}

	errs := make([]error, len(report.Databases))
	next := make(chan int)
	var workers sync.WaitGroup
	for range min(copiers, len(errs), max(1, osfile.Limit()/16)) {
		workers.Go(func() {
			for i := range next {
				errs[i] = b.do(ctx, &report.Databases[i])
			}
		})
	}
	for i := range errs {
		next <- i
	}
	close(next)
	workers.Wait()

	for folder := range b.folders.Range {
		errs = append(errs, osfile.SyncFolder(folder.(string)))
	}
	for _, p := range report.Unreadable {
		errs = append(errs, fmt.Errorf("%s cannot be searched: %s", p.Path, p.Reason))
	}
	return report, cmp.Or(ctx.Err(), errors.Join(errs...))
}

// A backup is one call of Backup.
type backup struct {
	copier
	options BackupOptions
	mapping family.Mapping
	folders sync.Map // those that copies go to
}

// do copies one database, and records the outcome in it.
func (b *backup) do(ctx context.Context, d *cleanup.Database) error {
	if b.mapping.Folders && d.InTrash {
		d.Action, d.Cause, d.Reason, d.Due = cleanup.Kept, cleanup.CauseFree, "in the trash", false
		return nil
	}
	target := b.mapping.Target(d.Path)
	size, err := b.copy(ctx, d, target)
	d.Action, d.Cause, d.Due = cleanup.Kept, cleanup.CauseUnrecognised, false
	switch {
	case err == nil:
		d.Action, d.Cause, d.Reason, d.Bytes, d.To = cleanup.Copied, cleanup.CauseAsked, "as asked", size, target
	case b.mapping.Folders && errors.Is(err, errNoDatabase) && !d.Managed:
		d.Reason = err.Error()
	case b.mapping.Folders && errors.Is(err, os.ErrNotExist) && !family.Exists(d.Path):
		d.Cause, d.Reason = cleanup.CauseMoved, "its database file is not there"
	default:
		d.Action, d.Cause, d.Reason = cleanup.Failed, cleanup.CauseFailed, err.Error()
		return fmt.Errorf("%s was not copied: %w", d.Path, err)
	}
	return nil
}

func (b *backup) copy(ctx context.Context, d *cleanup.Database, target string) (size int64, err error) {
	if err := cmp.Or(ctx.Err(), checkTarget(target)); err != nil {
		return 0, err
	}
	if err := b.mapping.MakeFolders(d.Path); err != nil {
		return 0, err
	}
	if _, seen := b.folders.LoadOrStore(filepath.Dir(target), true); !seen {
		discardAbandoned(filepath.Dir(target))
	}
	if d.State == cleanup.Free && d.LogBytes > 0 && family.Exists(family.Journal.Name(d.Path)) {
		// Rolled back by a guest, a dead writer's journal would count as a use. If this fails, that is what happens.
		_, _ = Compact(ctx, []string{d.Path}, CompactOptions{TrustLocks: b.options.TrustLocks})
	}
	draft, err := family.NewDraft(target)
	if err != nil {
		return 0, err
	}
	defer draft.Discard() //nolint:errcheck // the next backup or gc does
	source, err := b.snapshot(ctx, d.Path, draft.Path)
	if err != nil {
		return 0, err
	}
	copied, err := draft.Finish(family.Narrow(source, d.Path, target))
	if err != nil {
		return 0, err
	}
	return copied.Size, draft.Publish()
}

// checkTarget refuses a name with any file of a family: a WAL would be replayed into the copy,
// and a sidecar would give it a lifetime.
func checkTarget(target string) error {
	if db, as := family.Split(target); as != family.HasDB && family.Exists(db) {
		return fmt.Errorf("%s would be taken for a part of %s", target, db)
	}
	if err := family.CheckFree(target); err != nil || !family.Exists(target+sidecar.Suffix) {
		return err
	}
	return &family.TakenError{Path: target + sidecar.Suffix}
}

// discardAbandoned removes the unfinished copies that killed backups have left in a folder, under any name.
func discardAbandoned(folder string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if family.IsDraft(entry.Name()) && entry.Type().IsRegular() {
			_ = family.DiscardAbandoned(filepath.Join(folder, entry.Name()))
		}
	}
}
