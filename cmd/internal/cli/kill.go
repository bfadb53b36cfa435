package cli

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/text"
)

func (a *app) kill() *cobra.Command {
	options := cleanup.KillOptions{Grace: cleanup.DefaultGrace}
	var yes bool
	cmd := &cobra.Command{
		Use:   "kill PATH...",
		Short: "End the processes that hold databases and will not let go",
		Long: `List the processes that hold the databases and ask; without a terminal it needs --yes. Then send TERM,
send KILL to those that have not let go after --grace, and confirm that they have. Only a process that the
system shows with the file open is signalled, whatever a stamp says.

Exit codes: 0 done, 1 error, 2 bad usage, 3 a holder remains that should have gone, 4 unknown.`,
		Example: "  ownerdb kill ~/.myapp --orphans --yes\n  ownerdb kill app.db --grace 30s",
		Args:    needPaths,
		RunE: func(_ *cobra.Command, paths []string) error {
			ctx, stop := interruptible()
			defer stop()
			options.Options = a.options(false)
			options.Grace = cmp.Or(options.Grace, -1) // "--grace 0" means none
			if !yes {
				options.Confirm = func(processes []cleanup.Process) bool {
					return a.confirm(ctx, "End them?", func(w io.Writer) { printProcesses(w, processes) })
				}
			}
			report, err := cleanup.Kill(ctx, paths, options)
			if report == nil {
				return err
			}
			a.code = killCode(report, options)
			return cmp.Or(a.show(document{Report: report.Report, Processes: report.Processes, State: report.State()}, func() {
				if err == nil {
					printKill(a.out, report, options)
				}
			}), unasked(err))
		},
	}
	cmd.Flags().BoolVar(&options.Orphans, "orphans", false, "only owners past their readiness deadline, or tied to a parent that is gone")
	durationFlag(cmd, &options.Grace, "grace", "time between TERM and KILL")
	cmd.Flags().BoolVarP(&options.DryRun, "dry-run", "n", false, "only list the processes")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

func killCode(r *cleanup.KillReport, options cleanup.KillOptions) int {
	if options.DryRun {
		return exitOK
	}
	if !options.Orphans {
		return stateCode(r.State())
	}
	for _, p := range r.Processes {
		if p.Outcome == cleanup.Survived || p.Outcome == cleanup.Unreachable {
			return exitInUse
		}
	}
	return exitOK
}

func printProcesses(w io.Writer, processes []cleanup.Process) {
	for _, p := range processes {
		fmt.Fprintf(w, "%-12s %s\n", p.Outcome, holderLine(p.Holder))
		for _, path := range p.Databases {
			fmt.Fprintf(w, "    %s\n", text.Escape(path))
		}
		if p.Reason != "" {
			fmt.Fprintf(w, "    %s\n", text.Escape(p.Reason))
		}
	}
}

func printKill(w io.Writer, r *cleanup.KillReport, options cleanup.KillOptions) {
	printProcesses(w, r.Processes)
	switch {
	case len(r.Processes) > 0:
	case options.Orphans:
		fmt.Fprintln(w, "No orphans.")
	default:
		fmt.Fprintln(w, "No process to signal.")
	}
	if !options.Orphans && !options.DryRun {
		printNotFree(w, &r.Report)
	}
	printStates(w, &r.Report)
}
