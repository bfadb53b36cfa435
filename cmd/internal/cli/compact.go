package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/text"
	"github.com/ownerdb/ownerdb/upkeep"
)

func (a *app) compact() *cobra.Command {
	var options upkeep.CompactOptions
	cmd := &cobra.Command{
		Use:   "compact PATH...",
		Short: "Fold leftover WALs into their databases, and give back free pages",
		Long: `Fold into each free database what a dead program has left in its WAL or journal. With --vacuum, also
rebuild those that have free pages. That is no use of a database, and changes no lifetime. Each is fenced while
it is worked on. One that is in use is passed over, and one that SQLite cannot read is never modified.

Exit codes:

    0  done, also if databases were in use
    1  error: a bad path, a folder that cannot be searched, or a database that could not be compacted
    2  bad usage
    4  a database could not be judged`,
		Example: "  ownerdb compact ~/.myapp\n  ownerdb compact /var/lib/myapp --vacuum --dry-run",
		Args:    needPaths,
		RunE: func(_ *cobra.Command, paths []string) error {
			ctx, stop := interruptible()
			defer stop()
			options.Options = a.options(options.MissingOK)
			report, err := upkeep.Compact(ctx, paths, options)
			if report == nil {
				return err
			}
			a.code = gcCode(report)
			if a.code == exitOK && slices.ContainsFunc(report.Databases, func(d cleanup.Database) bool { return d.State == cleanup.Unknown }) {
				a.code = exitUnknown
			}
			var freed int64
			if !options.DryRun {
				freed = shrunk(report)
			}
			return cmp.Or(a.show(document{Report: *report, Freed: &freed}, func() { printCompact(a.out, report) }), err)
		},
	}
	cmd.Flags().BoolVar(&options.Vacuum, "vacuum", false, "also give back free pages; needs room for up to two copies of a database")
	cmd.Flags().BoolVarP(&options.DryRun, "dry-run", "n", false, "only say what would be compacted")
	cmd.Flags().BoolVar(&options.MissingOK, "missing-ok", false, "pass over a PATH that does not exist")
	return cmd
}

func shrunk(r *cleanup.Report) (bytes int64) {
	for i := range r.Databases {
		bytes += r.Databases[i].Shrunk
	}
	return bytes
}

func printCompact(w io.Writer, r *cleanup.Report) {
	for i := range r.Databases {
		switch d := &r.Databases[i]; d.Action {
		case cleanup.Failed:
			printEntry(w, "failed", d)
		case cleanup.Compacted:
			fmt.Fprintf(w, "compacted %s (%s to %s)\n", text.Escape(d.Path), size(d.Bytes+d.Shrunk), size(d.Bytes))
		case cleanup.WouldCompact:
			fmt.Fprintf(w, "would compact %s (%s to about %s)\n", text.Escape(d.Path), size(d.Bytes+d.Shrunk), size(d.Bytes))
		}
	}
	printNotFree(w, r)
	done, _ := r.Total(cleanup.Compacted)
	due, _ := r.Total(cleanup.WouldCompact)
	switch {
	case len(r.Databases) == 0:
		fmt.Fprintln(w, "No databases found.")
	case done > 0:
		fmt.Fprintf(w, "Compacted %s and freed %s.\n", count(done, "database"), size(shrunk(r)))
	case due > 0:
		fmt.Fprintf(w, "Would compact %s and free about %s.\n", count(due, "database"), size(shrunk(r)))
	default:
		fmt.Fprintln(w, "Compacted nothing.")
	}
}
