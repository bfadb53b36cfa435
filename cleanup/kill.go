package cleanup

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/ownerdb/ownerdb/internal/backoff"
	"github.com/ownerdb/ownerdb/internal/claim"
	"github.com/ownerdb/ownerdb/internal/inuse"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/proc"
	"github.com/ownerdb/ownerdb/internal/supervise"
)

// DefaultGrace is the time between TERM and KILL unless the options say otherwise.
const DefaultGrace = supervise.Grace

// KillOptions are the options of [Kill].
type KillOptions struct {
	Options
	// Orphans takes only owners that are past their readiness deadline or tied to a parent that is gone.
	Orphans bool
	// Grace is the time between TERM and KILL: [DefaultGrace] if 0, and none if negative.
	Grace time.Duration
	// DryRun sends no signal.
	DryRun bool
	// Confirm, if set, is shown the processes before any is signalled.
	Confirm func([]Process) bool
}

// An Outcome says what became of a process.
type Outcome string

// The outcomes.
const (
	WouldSignal Outcome = "would-signal"
	Spared      Outcome = "spared" // it let go, or became ready, before any signal
	Terminated  Outcome = "terminated"
	Killed      Outcome = "killed"
	Survived    Outcome = "survived"
	Unreachable Outcome = "unreachable" // a stamp names it, but the system does not show it holding the file
)

// A Process is a holder that [Kill] has dealt with.
type Process struct {
	Holder
	Databases []string `json:"databases"`
	// DatabasesBytes is Databases again if any of those paths is not UTF-8.
	DatabasesBytes [][]byte `json:"databases_base64,omitempty"`
	Outcome        Outcome  `json:"outcome"`
	Reason         string   `json:"reason,omitempty"`

	id    proc.ID
	files inuse.Files
}

// A KillReport has the processes, and the databases as they are afterwards.
type KillReport struct {
	Processes []Process `json:"processes"`
	Report
}

// Kill ends the processes that hold databases at or below paths: TERM, then KILL for those that still hold
// them after the grace time. Anyone who can write a sidecar can forge a stamp, so it signals only a process that
// the system shows with the file open, and never its own.
func Kill(ctx context.Context, paths []string, options KillOptions) (*KillReport, error) {
	check := func() (*Report, error) { return Check(ctx, paths, CheckOptions{Options: options.Options}) }
	before, err := check()
	if err != nil {
		return nil, err
	}
	report := &KillReport{Report: *before}
	if report.Processes, err = findTargets(ctx, before, options.Orphans); err != nil {
		return nil, err
	}
	if options.DryRun || !slices.ContainsFunc(report.Processes, func(p Process) bool { return p.Outcome == WouldSignal }) {
		return report, nil
	}
	if options.Confirm != nil && !options.Confirm(report.Processes) {
		return report, ErrDeclined
	}
	// The handles are taken before the second look, so that what it finds is true of their processes.
	targets := map[*Process]*os.Process{}
	for i := range report.Processes {
		if p := &report.Processes[i]; p.Outcome == WouldSignal {
			p.Outcome = Spared
			if handle, err := p.id.Find(); err == nil {
				defer handle.Release() //nolint:errcheck // only frees the handle
				targets[p] = handle
			} else if !errors.Is(err, proc.ErrGone) {
				p.Outcome, p.Reason = Survived, err.Error()
			}
		}
	}
	still, err := findTargets(ctx, before, options.Orphans)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(targets, func(p *Process, _ *os.Process) bool {
		return !slices.ContainsFunc(still, func(q Process) bool { return q.id == p.id })
	})
	signal(ctx, targets, supervise.Terminate, Terminated, cmp.Or(options.Grace, DefaultGrace))
	if ctx.Err() == nil {
		signal(ctx, targets, (*os.Process).Kill, Killed, claim.DefaultWait)
	}
	for p := range targets {
		p.Outcome, p.Reason = Survived, "it has not let go; after KILL that means it is stuck in the kernel"
	}
	options.MissingOK = true
	after, err := check()
	if after != nil {
		report.Report = *after
	}
	return report, err
}

// signal sends a signal to the targets, and takes out those that let go within patience or cannot be signalled.
func signal(ctx context.Context, targets map[*Process]*os.Process, send func(*os.Process) error, outcome Outcome, patience time.Duration) {
	files := inuse.Files{}
	for p, handle := range targets {
		maps.Copy(files, p.files)
		p.Outcome = outcome
		// Windows refuses to end a process that has ended, as it does one that is not ours.
		if err := send(handle); err != nil && !errors.Is(err, os.ErrProcessDone) && !p.id.Gone() {
			p.Outcome, p.Reason = Survived, explain(err)
			delete(targets, p)
		}
	}
	var timer backoff.Timer
	for len(targets) > 0 && timer.Pause(ctx, patience) {
		maps.DeleteFunc(targets, func(p *Process, _ *os.Process) bool { return p.id.Gone() })
	}
	if len(targets) == 0 {
		return
	}
	if holders, err := scanForTargets(ctx, files); err == nil {
		maps.DeleteFunc(targets, func(p *Process, _ *os.Process) bool {
			return !slices.ContainsFunc(slices.Collect(maps.Keys(p.files)), func(id osfile.ID) bool { return slices.Contains(holders[id], p.PID) })
		})
	}
}
