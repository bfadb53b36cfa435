package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/ownerdb/ownerdb/cleanup"
)

func (a *app) move() *cobra.Command {
	var options cleanup.CheckOptions
	cmd := &cobra.Command{
		Use:   "move SRC DEST",
		Short: "Move a database with its WAL and lifetime, or bring one back from the trash",
		Long: `Move a database with its WAL, journal, lifetime and idle time, also to another file system. If SRC is a
folder, each database below it goes to the same path below DEST, and other files stay. One database goes into
DEST if that is a folder or ends in a slash. One that was in the trash gets its own lifetime back.

Nothing is overwritten. If a database is in use or its new name is taken, none is moved.

` + exitCodes,
		Example: "  ownerdb move app.db /mnt/big/\n  ownerdb move ~/.myapp/trash/notes.db ~/.myapp/notes.db",
		Args:    needTwo,
		RunE: func(_ *cobra.Command, args []string) error {
			ctx, stop := interruptible()
			defer stop()
			options.Options = a.options(false)
			report, err := cleanup.Move(ctx, args[0], args[1], options)
			if report == nil {
				return err
			}
			return cmp.Or(a.show(document{Report: *report, State: report.State()}, func() {
				moved, _ := report.Total(cleanup.Moved)
				if failed, _ := report.Total(cleanup.Failed); err == nil || moved+failed > 0 {
					printTransfers(a.out, report, cleanup.Moved, "Moved")
				}
			}), err)
		},
	}
	durationFlag(cmd, &options.Wait, "wait", "wait this long for databases that are in use")
	drainFlag(cmd, &options.Drain)
	return cmd
}
