package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/text"
	"github.com/ownerdb/ownerdb/owner"
)

func (a *app) lifetime() *cobra.Command {
	var chosen *cleanup.Lifetime
	return &cobra.Command{
		Use:   "lifetime DB [LIFETIME]",
		Short: "Show or set how long a database is wanted",
		Long: `Show a database's lifetime, or set one that no open will change. The database may be in use.

    ephemeral  gc removes it once no owner is left
    14d        gc removes it when it has been idle that long
    none       gc removes it only under --older-than or --max-size
    keep       gc never removes it
    unset      none, until the next owner declares another

Ephemeral lapses to none if another program changes the file after its last owner has closed it. Ephemeral and
a duration lapse if another file takes the database's name. "ownerdb status" says when that has happened.

Exit codes: 0 done, 1 error, 2 bad usage, 3 fenced, 4 the lifetime cannot be read.`,
		Example: "  ownerdb lifetime app.db\n  ownerdb lifetime app.db keep\n  ownerdb lifetime cache.db 2w",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || len(args) > 2 {
				return errors.New("lifetime needs one database, and at most one lifetime")
			}
			expandHome(args[:1])
			if len(args) == 1 || strings.EqualFold(args[1], "unset") {
				return nil
			}
			l, err := cleanup.ParseLifetime(args[1])
			chosen = &l
			return err
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 2 {
				if err := cleanup.SetLifetime(cmd.Context(), args[0], chosen); err != nil {
					return err
				}
			}
			d, err := cleanup.Describe(cmd.Context(), args[0], a.options(false))
			if err != nil {
				return err
			}
			if d.Lifetime.Kind == owner.Unreadable {
				a.code = exitUnknown
			}
			return a.show(document{Report: cleanup.Report{Databases: []cleanup.Database{d}}}, func() {
				fmt.Fprintln(a.out, d.Lifetime)
				if a.code == exitUnknown {
					fmt.Fprintf(a.out, "    %s\n", text.Escape(reason(&d)))
				}
				if d.Lapsed != "" {
					a.warn(errors.New(lifetimeNote(&d)))
				}
			})
		},
	}
}
