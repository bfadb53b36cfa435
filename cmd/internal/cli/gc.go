package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/text"
	"github.com/ownerdb/ownerdb/upkeep"
)

func (a *app) gc() *cobra.Command {
	var options cleanup.GCOptions
	var yes bool
	cmd := &cobra.Command{
		Use:   "gc DIR...",
		Short: "Remove the databases that are free and past their lifetime",
		Long: `Remove the databases that nobody has open and nobody wants, each with its WAL, journal and sidecar.

Without flags, the lifetimes that owners declared decide: an ephemeral database goes once no owner is left,
one with a duration goes when it has been idle that long, and all others stay.

With --older-than or --max-size the flags decide, but take nothing before its declared duration has ended.
On a terminal, gc then shows what would go and asks. A database with the lifetime keep always stays, and so does
one without a sidecar unless --unmanaged is given. gc follows no symbolic link and stays on one file system.
Before --max-size removes anything, it folds the WALs that dead programs have left, as "ownerdb compact" does.

With --trash, databases are moved to that folder instead, where they have a lifetime of 7 days.
"ownerdb move" brings one back, and a gc of the trash itself removes those whose time is up.

Exit codes:

    0  done, also if databases were in use
    1  error: a bad path, a folder that cannot be searched, a removal that failed, or the answer was no
    2  bad usage
    4  a database that would have been removed could not be judged`,
		Example: `  ownerdb gc ~/.myapp
  ownerdb gc ~/.myapp --older-than 2w --dry-run
  ownerdb gc ~/.myapp --older-than 2w --trash ~/.myapp/trash
  ownerdb gc /var/cache/myapp --max-size 2GiB --unmanaged --exclude 'main.db'`,
		Args: needPaths,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if options.MinIdle != nil && options.MaxSize == nil || options.IgnoreLifetimes && options.MaxSize == nil && options.OlderThan == nil {
				return usageError{errors.New("--min-idle goes with --max-size, and --ignore-lifetimes with that or --older-than")}
			}
			ctx, stop := interruptible()
			defer stop()
			if cmd.Flags().Changed("trash") && options.Trash == "" {
				return usageError{errors.New("--trash needs a folder")}
			}
			trash := []string{options.Trash}
			expandHome(trash)
			options.Trash = trash[0]
			options.Options, options.States = a.options(options.MissingOK), a.json
			if (options.OlderThan != nil || options.MaxSize != nil) && !yes && interactive() {
				options.Confirm = func(plan *cleanup.Report) bool {
					return a.confirm(ctx, "Remove them?", func(w io.Writer) { printGC(w, plan, true) })
				}
			}
			report, err := upkeep.GC(ctx, paths, options)
			if report == nil {
				return err
			}
			a.code = gcCode(report)
			_, freed := report.Total(cleanup.Removed)
			if !options.DryRun && !errors.Is(err, cleanup.ErrDeclined) {
				freed += shrunk(report)
			}
			return cmp.Or(a.show(document{Report: *report, Freed: &freed}, func() {
				if !errors.Is(err, cleanup.ErrDeclined) {
					printGC(a.out, report, options.DryRun)
				}
			}), err)
		},
	}
	flags := cmd.Flags()
	flags.Var(parsed("duration", cleanup.ParseDuration, func(d time.Duration) { options.OlderThan = &d }),
		"older-than", "remove what has been idle this long, as in 90m, 14d, 2w, 1d12h or 0")
	flags.Var(parsed("size", parseSize, func(n int64) { options.MaxSize = &n }),
		"max-size", "remove the longest idle until the rest fit, as in 500MB or 2GiB")
	flags.Var(parsed("duration", cleanup.ParseDuration, func(d time.Duration) { options.MinIdle = &d }),
		"min-idle", "spare from --max-size what was used within this time (default 10m)")
	flags.BoolVar(&options.IgnoreLifetimes, "ignore-lifetimes", false, "let --older-than and --max-size remove a database before its duration has ended")
	flags.BoolVar(&options.MissingOK, "missing-ok", false, "pass over a DIR that does not exist")
	flags.BoolVarP(&yes, "yes", "y", false, "do not ask")
	flags.BoolVar(&options.Unmanaged, "unmanaged", false, "let --older-than and --max-size remove databases without a sidecar too")
	flags.StringArrayVar(&options.Exclude, "exclude", nil, "leave out databases and folders that match this `glob`; may be repeated")
	flags.StringVar(&options.Trash, "trash", "", "move databases to this `folder` for 7 days, instead of removing them")
	flags.BoolVarP(&options.DryRun, "dry-run", "n", false, "only say what would be removed")
	return cmd
}

func gcCode(r *cleanup.Report) int {
	failed := func(d cleanup.Database) bool { return d.Action == cleanup.Failed }
	if slices.ContainsFunc(r.Databases, failed) || slices.ContainsFunc(r.LoneSidecars, failed) || len(r.Unreadable) > 0 {
		return exitError
	}
	if slices.ContainsFunc(r.Databases, func(d cleanup.Database) bool { return d.Due && d.State == cleanup.Unknown }) {
		return exitUnknown
	}
	return exitOK
}

// printRemoval prints the line of a database that goes.
func printRemoval(w io.Writer, d *cleanup.Database, note string) {
	verb := "removed "
	if d.Action == cleanup.WouldRemove {
		verb = "would remove"
	}
	if d.To != "" {
		verb = map[cleanup.Action]string{cleanup.Moved: "moved   ", cleanup.WouldRemove: "would move"}[d.Action]
		fmt.Fprintf(w, "%s %s to %s (%s%s)\n", verb, text.Escape(d.Path), text.Escape(d.To), size(d.Bytes), note)
		return
	}
	fmt.Fprintf(w, "%s %s (%s%s)\n", verb, text.Escape(d.Path), size(d.Bytes), note)
}

// printLoneSidecars prints what becomes of the sidecars whose database is not there.
func printLoneSidecars(w io.Writer, r *cleanup.Report) {
	for i := range r.LoneSidecars {
		switch d := &r.LoneSidecars[i]; d.Action {
		case cleanup.Failed:
			printEntry(w, "failed", d)
		case cleanup.Kept:
			fmt.Fprintf(w, "kept     %s (a sidecar with the lifetime %v; %s)\n", text.Escape(d.Path), d.Lifetime, reason(d))
		default:
			printRemoval(w, d, ", "+d.Reason)
		}
	}
}

// printRemoved prints the line that sums up a removal.
func printRemoved(w io.Writer, r *cleanup.Report, dryRun bool) {
	removed, freed := r.Total(cleanup.Removed)
	due, toFree := r.Total(cleanup.WouldRemove)
	moved, trashed := r.Total(cleanup.Moved)
	switch {
	case moved > 0:
		fmt.Fprintf(w, "Moved %s, %s, to the trash. For 7 days, \"ownerdb move\" brings one back.\n", count(moved, "database"), size(trashed))
	case due > 0 && slices.ContainsFunc(r.Databases, func(d cleanup.Database) bool { return d.To != "" }):
		fmt.Fprintf(w, "Would move %s, %s, to the trash.\n", count(due, "database"), size(toFree))
	case len(r.Databases) == 0:
		fmt.Fprintln(w, "No databases found.")
	case due > 0:
		fmt.Fprintf(w, "Would remove %s and free %s.\n", count(due, "database"), size(toFree))
	case removed > 0:
		fmt.Fprintf(w, "Removed %s and freed %s.\n", count(removed, "database"), size(freed))
	case dryRun && len(r.LoneSidecars) > 0:
		fmt.Fprintln(w, "Would remove no database.")
	case len(r.LoneSidecars) > 0:
		fmt.Fprintln(w, "Removed no database.")
	case dryRun:
		fmt.Fprintln(w, "Would remove nothing.")
	default:
		fmt.Fprintln(w, "Removed nothing.")
	}
}

func printGC(w io.Writer, r *cleanup.Report, dryRun bool) {
	const listed = 20 // databases in use; "status" lists them all
	kept, inUse := map[string]int{}, 0
	for i := range r.Databases {
		switch d := &r.Databases[i]; {
		case d.Action == cleanup.Failed:
			printEntry(w, "failed", d)
		case d.Action != cleanup.Kept:
			printRemoval(w, d, ", "+d.Reason)
		case d.State == cleanup.Unknown:
			printEntry(w, "unknown", d)
			kept["unknown, for the reasons above"]++
		default:
			kept[reason(d)]++
			if d.State == cleanup.InUse && inUse < listed {
				inUse++
				printEntry(w, "in-use", d)
			}
		}
	}
	printLoneSidecars(w, r)
	printUnreadable(w, r)
	for _, path := range r.OtherFilesystems {
		fmt.Fprintf(w, "skipped  %s (another file system; name it to search it)\n", text.Escape(path))
	}
	if bytes := shrunk(r); bytes > 0 && dryRun {
		fmt.Fprintf(w, "Would free about %s by folding leftover WALs.\n", size(bytes))
	} else if bytes > 0 {
		fmt.Fprintf(w, "Freed %s by folding leftover WALs.\n", size(bytes))
	}
	printRemoved(w, r, dryRun)
	if n, bytes := r.Total(cleanup.Kept); n > 0 {
		fmt.Fprintf(w, "Kept %s, %s:\n", count(n, "database"), size(bytes))
	}
	for _, why := range slices.Sorted(maps.Keys(kept)) {
		fmt.Fprintf(w, "%6d  %s\n", kept[why], why)
	}
	if r.BytesOverLimit > 0 {
		fmt.Fprintf(w, "What must stay is %s over --max-size.\n", size(r.BytesOverLimit))
	}
}
