package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/text"
)

func (a *app) status() *cobra.Command {
	return &cobra.Command{
		Use:   "status PATH...",
		Short: "Show who holds each database, and what gc would do",
		Long: `Show each database's state, size, idle time and lifetime, what gc without flags would do with it,
and under it each process that holds it, and who set the lifetime. Nothing is written.

Exit codes: 0 whatever it finds, 1 error, 2 bad usage.`,
		Example: "  ownerdb status ~/.myapp\n  ownerdb status app.db --json",
		Args:    needPaths,
		RunE: func(cmd *cobra.Command, paths []string) error {
			report, err := cleanup.Inspect(cmd.Context(), paths, a.options(false))
			if err != nil {
				return err
			}
			return a.show(document{Report: *report, State: report.State()}, func() { printStatus(a.out, report) })
		},
	}
}

func printStatus(w io.Writer, r *cleanup.Report) {
	const row = "%-7s  %7s  %7s  %-9s  %-6s  %s\n"
	if len(r.Databases) > 0 {
		fmt.Fprintf(w, row, "STATE", "SIZE", "IDLE", "LIFETIME", "GC", "DATABASE")
	}
	now, orphans := time.Now(), false
	for i := range r.Databases {
		d := &r.Databases[i]
		idle, life, verdict := "-", d.Lifetime.String(), "keep"
		if d.State != cleanup.InUse && !d.LastUsed.IsZero() {
			if idle = lifetime.Roughly(now.Sub(d.LastUsed)); d.LastUsed.After(now) {
				idle = "future"
			}
		}
		if !d.Managed && d.Lifetime == (cleanup.Lifetime{}) {
			life = "unmanaged"
		}
		if d.Action == cleanup.WouldRemove {
			verdict = "remove"
		}
		fmt.Fprintf(w, row, d.State, size(d.Bytes), idle, life, verdict, text.Escape(d.Path))
		printWhy(w, d)
		if note := lifetimeNote(d); note != "" {
			fmt.Fprintf(w, "    %s\n", text.Escape(note))
		}
		for _, h := range d.Owners {
			orphans = orphans || h.Status == cleanup.Orphaned
		}
	}
	printLoneSidecars(w, r)
	printUnreadable(w, r)
	printStates(w, r)
	if n, bytes := r.Total(cleanup.WouldRemove); n > 0 {
		fmt.Fprintf(w, "\"ownerdb gc\" would remove %s, %s.\n", count(n, "database"), size(bytes))
	}
	if orphans {
		fmt.Fprintln(w, `"ownerdb kill --orphans" ends the orphaned owners.`)
	}
}
