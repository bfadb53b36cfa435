package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/text"
	"github.com/ownerdb/ownerdb/upkeep"
)

func (a *app) restore() *cobra.Command {
	var options cleanup.CheckOptions
	cmd := &cobra.Command{
		Use:   "restore BACKUP DB",
		Short: "Replace a database with a backup, and keep the old one for 7 days",
		Long: `Check BACKUP, fence DB, and put a copy of the backup in its place in one step. No old WAL or journal is
replayed into it. It gets the old file's permissions and user. The lifetime keep holds, and a shorter one ends.

The old database is kept beside the new one as DB.replaced-TIME, with a lifetime of 7 days.
To take the restore back, restore that.

` + exitCodes,
		Example: "  ownerdb restore /backups/monday/app.db app.db\n  ownerdb restore app-before-upgrade.db app.db --drain",
		Args:    needTwo,
		RunE: func(_ *cobra.Command, args []string) error {
			ctx, stop := interruptible()
			defer stop()
			options.Options = a.options(false)
			report, err := upkeep.Restore(ctx, args[0], args[1], options)
			if report == nil {
				return err
			}
			return cmp.Or(a.show(document{Report: *report, State: report.State()}, func() {
				if err != nil {
					return
				}
				d := &report.Databases[0]
				fmt.Fprintf(a.out, "Restored %s from %s (%s).\n", text.Escape(d.Path), text.Escape(args[0]), size(d.Bytes))
				if d.To != "" {
					fmt.Fprintf(a.out, "What it replaced is kept for 7 days as %s\n", text.Escape(d.To))
				}
			}), err)
		},
	}
	durationFlag(cmd, &options.Wait, "wait", "wait this long for a database that is in use")
	drainFlag(cmd, &options.Drain)
	return cmd
}
