package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/text"
)

// orders are the values of --sort. Ties stay in the order of their paths.
var orders = map[string]func(a, b cleanup.Database) int{
	"path": func(_, _ cleanup.Database) int { return 0 },
	"size": func(a, b cleanup.Database) int { return cmp.Compare(b.Bytes, a.Bytes) },
	"idle": func(a, b cleanup.Database) int { return idleSince(&a).Compare(idleSince(&b)) },
}

func idleSince(d *cleanup.Database) time.Time {
	if d.State == cleanup.InUse {
		return time.Unix(1<<40, 0) // after any that is idle
	}
	return d.LastUsed
}

func (a *app) status() *cobra.Command {
	order := orders["path"]
	var states []cleanup.State
	cmd := &cobra.Command{
		Use:   "status PATH...",
		Short: "Show who holds each database, and what gc would do",
		Long: `Show each database's state, size, idle time and lifetime, and whether it stays or goes in a gc without flags.
Under it is each process that holds it, who set the lifetime, and what a crash has left. Nothing is written.

Exit codes: 0 whatever it finds, 1 error, 2 bad usage.`,
		Example: "  ownerdb status ~/.myapp\n  ownerdb status ~/.myapp --state free --sort size\n  ownerdb status app.db --json",
		Args:    needPaths,
		RunE: func(cmd *cobra.Command, paths []string) error {
			report, err := cleanup.Inspect(cmd.Context(), paths, a.options(false))
			if err != nil {
				return err
			}
			state := report.State()
			if states != nil {
				other := func(d cleanup.Database) bool { return !slices.Contains(states, d.State) }
				report.Databases, report.LoneSidecars = slices.DeleteFunc(report.Databases, other), slices.DeleteFunc(report.LoneSidecars, other)
			}
			slices.SortStableFunc(report.Databases, order)
			total := totalBytes(report)
			return a.show(document{Report: *report, State: state, Total: &total}, func() { printStatus(a.out, report) })
		},
	}
	cmd.Flags().Var(&value{kind: "order", set: func(s string) error {
		if order = orders[strings.ToLower(s)]; order == nil {
			return errors.New("write size, idle or path")
		}
		return nil
	}}, "sort", "list by size (largest first), idle (longest first) or path")
	cmd.Flags().Var(&value{kind: "state", set: func(s string) error {
		for word := range strings.SplitSeq(strings.ToLower(s), ",") {
			state := cleanup.State(strings.Join(strings.Fields(word), "-"))
			if state != cleanup.InUse && state != cleanup.Free && state != cleanup.Unknown {
				return errors.New("write in-use, free or unknown")
			}
			states = append(states, state)
		}
		return nil
	}}, "state", "list only what is in-use, free or unknown; may be repeated")
	return cmd
}

func totalBytes(r *cleanup.Report) (total int64) {
	for i := range r.Databases {
		total += r.Databases[i].Bytes
	}
	return total
}

func printStatus(w io.Writer, r *cleanup.Report) {
	const row = "%-7s  %7s  %7s  %-9s  %-6s  %s\n"
	if len(r.Databases) > 0 {
		fmt.Fprintf(w, row, "STATE", "SIZE", "IDLE", "LIFETIME", "AT GC", "DATABASE")
	}
	now, orphans := time.Now(), false
	for i := range r.Databases {
		d := &r.Databases[i]
		idle, life, verdict := "-", d.Lifetime.String(), "stays"
		if d.State != cleanup.InUse && !d.LastUsed.IsZero() {
			if idle = lifetime.Roughly(now.Sub(d.LastUsed)); d.LastUsed.After(now) {
				idle = "future"
			}
		}
		if !d.Managed && d.Lifetime == (cleanup.Lifetime{}) {
			life = "unmanaged"
		}
		if d.Action == cleanup.WouldRemove {
			verdict = "goes"
		}
		fmt.Fprintf(w, row, d.State, size(d.Bytes), idle, life, verdict, text.Escape(d.Path))
		printWhy(w, d)
		for _, note := range []string{lifetimeNote(d), crashNote(d)} {
			if note != "" {
				fmt.Fprintf(w, "    %s\n", text.Escape(note))
			}
		}
		for _, h := range d.Owners {
			orphans = orphans || h.Status == cleanup.Orphaned
		}
	}
	printLoneSidecars(w, r)
	printUnreadable(w, r)
	printStates(w, r)
	if len(r.Databases) > 0 {
		fmt.Fprintf(w, "Total size: %s.\n", size(totalBytes(r)))
	}
	if n, bytes := r.Total(cleanup.WouldRemove); n > 0 {
		fmt.Fprintf(w, "\"ownerdb gc\" would remove %s, %s.\n", count(n, "database"), size(bytes))
	}
	if orphans {
		fmt.Fprintln(w, `"ownerdb kill --orphans" ends the orphaned owners.`)
	}
}
