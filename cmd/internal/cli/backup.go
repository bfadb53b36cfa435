package cli

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/text"
	"github.com/ownerdb/ownerdb/upkeep"
)

func (a *app) backup() *cobra.Command {
	options := upkeep.BackupOptions{Wait: upkeep.DefaultBackupWait}
	cmd := &cobra.Command{
		Use:   "backup SRC DEST",
		Short: "Copy a database, or a folder of them, while it is in use",
		Long: `Copy a database as of one moment, while any program writes to it. If SRC is a folder, each database below
it goes to the same path below DEST. One database goes into DEST if that is a folder or ends in a slash.

A copy is one file, and appears whole and synced or not at all. It never overwrites, is as private as its source,
and has no lifetime. A backup does not restart the source's idle time. Writers in WAL mode go on meanwhile,
and those with a rollback journal wait until their database has been read.

Exit codes: 0 all copied, 1 something was not, 2 bad usage, 3 fenced.`,
		Example: "  ownerdb backup app.db app-before-upgrade.db\n  ownerdb backup /var/lib/myapp /backups/$(date +%F)",
		Args:    needTwo,
		RunE: func(_ *cobra.Command, args []string) error {
			ctx, stop := interruptible()
			defer stop()
			options.Options, options.Wait = a.options(false), max(options.Wait, 1)
			report, err := upkeep.Backup(ctx, args[0], args[1], options)
			if report == nil {
				return err
			}
			return cmp.Or(a.show(document{Report: *report}, func() { printTransfers(a.out, report, cleanup.Copied, "Copied") }), err)
		},
	}
	durationFlag(cmd, &options.Wait, "wait", "wait this long for each database's fence or writer")
	return cmd
}

// printTransfers prints the databases that were copied or moved, and the files that were passed over.
func printTransfers(w io.Writer, r *cleanup.Report, action cleanup.Action, summary string) {
	for i := range r.Databases {
		switch d := &r.Databases[i]; {
		case d.Action == action:
			fmt.Fprintf(w, "%-8s %s to %s (%s)\n", action, text.Escape(d.Path), text.Escape(d.To), size(d.Bytes))
			if d.InTrash && action == cleanup.Moved {
				fmt.Fprintln(w, "    still in the trash; a move of this database alone brings it back")
			}
		case d.InTrash && action == cleanup.Copied && d.Action == cleanup.Kept:
			fmt.Fprintf(w, "skipped  %s (in the trash; name it to copy it)\n", text.Escape(d.Path))
		case d.Cause == cleanup.CauseUnrecognised:
			fmt.Fprintf(w, "skipped  %s (not known to be a database)\n", text.Escape(d.Path))
		case d.Cause == cleanup.CauseMoved || d.Cause == cleanup.CauseSetAside:
			fmt.Fprintf(w, "skipped  %s (%s)\n", text.Escape(d.Path), text.Escape(d.Reason))
		case action == cleanup.Moved && (d.Due && d.Action == cleanup.Kept || d.Action == cleanup.Failed):
			fmt.Fprintf(w, "left     %s\n", text.Escape(d.Path))
		}
	}
	if n, bytes := r.Total(action); n > 0 {
		fmt.Fprintf(w, "%s %s, %s.\n", summary, count(n, "database"), size(bytes))
	} else if len(r.Databases) == 0 {
		fmt.Fprintln(w, "No databases found.")
	}
}
