package cli

import (
	"github.com/spf13/cobra"

	"github.com/ownerdb/ownerdb/cleanup"
)

func (a *app) check() *cobra.Command {
	var options cleanup.CheckOptions
	cmd := &cobra.Command{
		Use:   "check PATH...",
		Short: "Exit with 0 only if nobody has any of the databases open",
		Long: `Say whether anyone has the databases open, programs without ownerdb included. Nothing is written.
A database may be opened right after the answer: to act on it safely, use fence or uninstall.

` + exitCodes,
		Example: "  ownerdb check app.db\n  ownerdb check /var/lib/myapp --wait 30s --missing-ok",
		Args:    needPaths,
		RunE: func(cmd *cobra.Command, paths []string) error {
			options.Options = a.options(options.MissingOK)
			report, err := cleanup.Check(cmd.Context(), paths, options)
			if err != nil {
				return err
			}
			a.code = stateCode(report.State())
			return a.show(document{Report: *report, State: report.State()}, func() {
				printNotFree(a.out, report)
				printStates(a.out, report)
			})
		},
	}
	waitFlags(cmd, &options.Wait, &options.MissingOK)
	return cmd
}
