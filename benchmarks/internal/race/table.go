package race

import (
	"fmt"
	"io"
	"math"
	"text/tabwriter"
	"time"
)

// A Target is what a ratio should reach. The zero Target asks for nothing.
type Target struct {
	faster, atMost float64
}

// Faster asks for at least n times the peer's speed.
func Faster(n float64) Target { return Target{faster: n} }

// AtMost asks for at most n times the peer's time.
func AtMost(n float64) Target { return Target{atMost: n} }

// judge words a speedup in the target's own terms.
func (t Target) judge(speedup float64) (ratio, target, verdict string) {
	ratio, met := fmt.Sprintf("%.2fx as fast", speedup), speedup >= t.faster
	switch {
	case t.atMost > 0:
		ratio, met = fmt.Sprintf("%.2fx the time", 1/speedup), 1/speedup <= t.atMost
		target = fmt.Sprintf("at most %g", t.atMost)
	case t.faster > 0:
		target = fmt.Sprintf("at least %g", t.faster)
	default:
		return ratio, "", ""
	}
	if met {
		return ratio, target, "met"
	}
	return ratio, target, "MISSED"
}

// A Table collects rows to print.
type Table struct {
	Title string
	rows  []string
}

// Add adds a row that compares ours with peer, and returns their [Speedup].
func (t *Table) Add(work string, ours, peer Result, target Target) float64 {
	speedup := Speedup(ours, peer)
	t.add(work, Format(ours.Median()), peer.Name, Format(peer.Median()), speedup, target)
	return speedup
}

// AddMean adds a row for the geometric mean of speedups over peer.
func (t *Table) AddMean(work, peer string, speedups []float64, target Target) {
	var logs float64
	for _, s := range speedups {
		logs += math.Log(s)
	}
	t.add(work, "", peer, "", math.Exp(logs/float64(len(speedups))), target)
}

// AddFigure adds a row for a figure that is no time, such as memory.
func (t *Table) AddFigure(work, ours, peer, theirs string) {
	t.rows = append(t.rows, fmt.Sprintf("%s\t%s\t%s\t%s\t\t\t", work, ours, peer, theirs))
}

func (t *Table) add(work, ours, peer, theirs string, speedup float64, target Target) {
	ratio, goal, verdict := target.judge(speedup)
	t.rows = append(t.rows, fmt.Sprintf("%s\t%s\t%s\t%s\t%s\t%s\t%s", work, ours, peer, theirs, ratio, goal, verdict))
}

// Print writes the table, and a blank line after it.
func (t *Table) Print(w io.Writer) error {
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(columns, "## %s\nwork\townerdb\tpeer\tits figure\tratio\ttarget\t\n", t.Title)
	for _, row := range t.rows {
		fmt.Fprintln(columns, row)
	}
	fmt.Fprintln(columns)
	return columns.Flush()
}

// Format writes a duration to three significant digits.
func Format(d time.Duration) string {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}
