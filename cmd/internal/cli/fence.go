package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/upkeep"
)

func (a *app) fence() *cobra.Command {
	var options upkeep.FenceOptions
	cmd := &cobra.Command{
		Use:   "fence PATH... -- COMMAND [ARG...]",
		Short: "Run a command while no ownerdb opener can get in",
		Long: `Run COMMAND only if every database is free, and keep ownerdb openers out until it ends, even if this
wrapper is killed. COMMAND can read, replace and remove the files. Openers wait for 5 seconds by default,
and then fail naming the fence. Programs without ownerdb are seen beforehand, but cannot be kept out.
COMMAND is kept out too if it opens a database through ownerdb.

First, what a dead program has left in a WAL or journal is folded into its database. So a copy of the one
file is complete, and nothing old is replayed into a file that COMMAND puts in its place. If that cannot be
done, fence warns and still runs COMMAND, so that a damaged database can be replaced. For a copy that is
complete or fails, use "ownerdb backup".

Exit codes: COMMAND's own. If it was not run: 1 error, 2 bad usage, 3 in use, 4 unknown.`,
		Example: "  ownerdb fence app.db -- cp backup.db app.db\n  ownerdb fence ~/.myapp --wait 10s -- rm -rf ~/.myapp",
		Args:    needCommand,
		RunE: func(cmd *cobra.Command, args []string) error {
			dash := cmd.ArgsLenAtDash()
			command := newCommand(args[dash:])
			if command.Err != nil {
				return command.Err
			}
			ctx, stop := interruptible()
			defer stop()
			options.Options = a.options(options.MissingOK)
			options.NotFolded = a.warn
			guard, err := upkeep.Fence(ctx, args[:dash], options)
			if refusal, ok := errors.AsType[*cleanup.NotFreeError](err); ok && a.json {
				return cmp.Or(a.printJSON(document{Report: *refusal.Report, State: refusal.Report.State()}), err)
			}
			if err != nil {
				return err
			}
			defer guard.Release()
			a.progress.clear()
			signals := catchSignals()
			if err := ctx.Err(); err != nil {
				return err
			}
			a.code, err = guard.Run(cmd.Context(), command, signals)
			for _, path := range guard.Replaced() {
				a.warn(fmt.Errorf("%s was changed, so its old WAL or journal was renamed to %[1]s-*.stale-TIME; if it is still the same database, give that its name back", path))
			}
			return err
		},
	}
	waitFlags(cmd, &options.Wait, &options.MissingOK)
	drainFlag(cmd, &options.Drain)
	return cmd
}
