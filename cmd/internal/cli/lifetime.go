package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/text"
	"github.com/ownerdb/ownerdb/owner"
)

func (a *app) lifetime() *cobra.Command {
	var chosen *cleanup.Lifetime
	var setting bool
	return &cobra.Command{
		Use:   "lifetime PATH... [LIFETIME]",
		Short: "Show or set how long databases are wanted",
		Long: `Show the lifetime of each database at or below the paths, or set one that no open will change. They may be in use.
The last word is the lifetime if it reads as one, so write ./keep for a folder of that name.

    ephemeral  gc removes it once no owner is left
    14d        gc removes it when it has been idle that long
    none       gc removes it only under --older-than or --max-size
    keep       gc never removes it
    unset      none, until the next owner declares another

Ephemeral lapses to none if another program changes the file after its last owner has closed it. Ephemeral and
a duration lapse if another file takes the database's name. "ownerdb status" says when that has happened.

Exit codes: 0 done, 1 error, 2 bad usage, 3 fenced, 4 the lifetime cannot be read.`,
		Example: "  ownerdb lifetime app.db\n  ownerdb lifetime app.db users.db keep\n  ownerdb lifetime ~/.myapp/cache 2w",
		Args: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) > 1 {
				chosen, setting, err = readLifetime(args[len(args)-1])
			}
			return cmp.Or(err, needPaths(cmd, args))
		},
		RunE: func(cmd *cobra.Command, paths []string) (err error) {
			var report *cleanup.Report
			if setting {
				paths = paths[:len(paths)-1]
			}
			one := len(paths) == 1 && !isFolder(paths[0])
			switch {
			case one:
				report, err = a.oneLifetime(cmd.Context(), paths[0], setting, chosen)
			case setting:
				report, err = cleanup.SetLifetimes(cmd.Context(), paths, chosen, a.options(false))
			default:
				report, err = cleanup.Inspect(cmd.Context(), paths, a.options(false))
			}
			if report == nil {
				return err
			}
			if slices.ContainsFunc(report.Databases, func(d cleanup.Database) bool { return d.Lifetime.Kind == owner.Unreadable }) {
				a.code = exitUnknown
			}
			if len(report.Unreadable) > 0 {
				a.code = exitError
			}
			return cmp.Or(a.show(document{Report: *report}, func() { a.printLifetimes(report, one) }), err)
		},
	}
}

// readLifetime reads the last of several arguments. A word that is no lifetime is a path if it looks like one.
func readLifetime(word string) (l *cleanup.Lifetime, isLifetime bool, err error) {
	if strings.EqualFold(word, "unset") {
		return nil, true, nil
	}
	parsed, err := cleanup.ParseLifetime(word)
	if err == nil {
		return &parsed, true, nil
	}
	if _, statErr := os.Lstat(word); statErr == nil || filepath.Base(word) != word || strings.HasSuffix(word, ".db") {
		return nil, false, nil
	}
	return nil, false, err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (a *app) oneLifetime(ctx context.Context, path string, setting bool, chosen *cleanup.Lifetime) (*cleanup.Report, error) {
	if setting {
		if err := cleanup.SetLifetime(ctx, path, chosen); err != nil {
			return nil, err
		}
	}
	d, err := cleanup.Describe(ctx, path, a.options(false))
	if err != nil {
		return nil, err
	}
	return &cleanup.Report{Databases: []cleanup.Database{d}}, nil
}

// printLifetimes prints a line for each database. For one that was named alone, that is only the lifetime.
func (a *app) printLifetimes(r *cleanup.Report, one bool) {
	for i := range r.Databases {
		d := &r.Databases[i]
		if one {
			fmt.Fprintln(a.out, d.Lifetime)
		} else {
			fmt.Fprintf(a.out, "%-9v  %s\n", d.Lifetime, text.Escape(d.Path))
		}
		switch {
		case d.Lifetime.Kind == owner.Unreadable:
			fmt.Fprintf(a.out, "    %s\n", text.Escape(reason(d)))
		case d.InTrash && !one:
			fmt.Fprintln(a.out, "    in the trash; only a lifetime for this very file changes that")
		case d.Lapsed != "" && one:
			a.warn(errors.New(lifetimeNote(d)))
		case d.Lapsed != "":
			fmt.Fprintf(a.out, "    %s\n", text.Escape(lifetimeNote(d)))
		}
	}
	printUnreadable(a.out, r)
	if len(r.Databases) == 0 {
		fmt.Fprintln(a.out, "No databases found.")
	}
}
