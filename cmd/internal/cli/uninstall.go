package cli

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/text"
	"github.com/ownerdb/ownerdb/owner"
)

func (a *app) uninstall() *cobra.Command {
	var options cleanup.UninstallOptions
	var yes bool
	cmd := &cobra.Command{
		Use:   "uninstall PATH...",
		Short: "Remove every database, or none if one is open",
		Long: `Remove every database at or below each PATH, whatever its lifetime, and the folders that this empties.
Other files stay, and are listed; naming one is an error. It shows what will go and asks; without a terminal
it needs --yes. Then it fences all databases and looks again. If one is in use or unknown, none is removed.

` + exitCodes,
		Example: "  ownerdb uninstall ~/.myapp\n  ownerdb uninstall /var/lib/myapp --yes --wait 30s --missing-ok",
		Args:    needPaths,
		RunE: func(_ *cobra.Command, paths []string) error {
			ctx, stop := interruptible()
			defer stop()
			options.Options = a.options(options.MissingOK)
			if !yes {
				options.Confirm = func(plan *cleanup.Report) bool {
					return a.confirm(ctx, "Remove them?", func(w io.Writer) { printUninstall(w, plan, true) })
				}
			}
			report, err := cleanup.Uninstall(ctx, paths, options)
			if report == nil {
				return err
			}
			removed, freed := report.Total(cleanup.Removed)
			return cmp.Or(a.show(document{Report: *report, State: report.State(), Freed: &freed}, func() {
				if err == nil || removed > 0 {
					printUninstall(a.out, report, options.DryRun)
				}
			}), unasked(err))
		},
	}
	waitFlags(cmd, &options.Wait, &options.MissingOK)
	drainFlag(cmd, &options.Drain)
	cmd.Flags().BoolVarP(&options.DryRun, "dry-run", "n", false, "only say what would be removed")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

func printUninstall(w io.Writer, r *cleanup.Report, dryRun bool) {
	explained := map[string]bool{}
	for i := range r.Databases {
		switch d := &r.Databases[i]; {
		case d.Action == cleanup.Failed:
			printEntry(w, "failed", d)
		case d.Action == cleanup.Kept:
			explained[d.Path] = true
			fmt.Fprintf(w, "left     %s (%s)\n", text.Escape(d.Path), d.Reason)
		case d.Lifetime.Kind == owner.Keep:
			printRemoval(w, d, ", marked keep")
		default:
			printRemoval(w, d, "")
		}
	}
	printLoneSidecars(w, r)
	for _, path := range r.RemovedFolders {
		fmt.Fprintf(w, "removed  %s (empty folder)\n", text.Escape(path))
	}
	for _, path := range r.Left {
		if !explained[path] {
			fmt.Fprintf(w, "left     %s\n", text.Escape(path))
		}
	}
	printRemoved(w, r, dryRun)
}
