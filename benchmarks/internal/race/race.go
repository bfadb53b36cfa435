// Package race measures contestants in turns, so that whatever else the machine
// is doing falls on all of them alike, and prints their ratios against targets.
//
//	times, err := race.Run(race.Plan{Rounds: 21, Ops: 1}, ours, fuser)
//	table := race.Table{Title: "check"}
//	table.Add("one database", times["ownerdb"], times["fuser"], race.Faster(30))
//	table.Print(os.Stdout)
package race

import (
	"fmt"
	"slices"
	"time"
)

// A Contestant is one way of doing the work.
type Contestant struct {
	Name string
	// Before, if set, is called ahead of each turn, and is not timed.
	Before func() error
	// Run does the work ops times.
	Run func(ops int) error
}

// Each returns a Run function that calls op once for each operation.
func Each(op func() error) func(ops int) error {
	return func(ops int) error {
		for range ops {
			if err := op(); err != nil {
				return err
			}
		}
		return nil
	}
}

// A Plan says how much to measure.
type Plan struct {
	Rounds int  // turns for each contestant
	Ops    int  // operations in a turn
	Cold   bool // leave out the first, untimed, round
}

// A Result holds one contestant's time per operation in each round.
type Result struct {
	Name   string
	Rounds []float64 // nanoseconds
}

// Median returns the median time per operation.
func (r Result) Median() time.Duration { return time.Duration(median(r.Rounds)) }

// Results holds the results of one race by name.
type Results map[string]Result

// Fastest returns, of those named, the result with the least median.
func (rs Results) Fastest(names ...string) Result {
	return rs[slices.MinFunc(names, func(a, b string) int { return int(rs[a].Median() - rs[b].Median()) })]
}

// Run gives each contestant one turn in each round. Who goes first rotates.
func Run(plan Plan, contestants ...Contestant) (Results, error) {
	results := Results{}
	first := -1
	if plan.Cold {
		first = 0
	}
	for round := first; round < plan.Rounds; round++ {
		for i := range contestants {
			c := contestants[(i+round+1)%len(contestants)]
			took, err := c.turn(plan.Ops)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.Name, err)
			}
			if round >= 0 {
				results[c.Name] = Result{c.Name, append(results[c.Name].Rounds, float64(took)/float64(plan.Ops))}
			}
		}
	}
	return results, nil
}

func (c Contestant) turn(ops int) (time.Duration, error) {
	if c.Before != nil {
		if err := c.Before(); err != nil {
			return 0, err
		}
	}
	start := time.Now()
	err := c.Run(ops)
	return time.Since(start), err
}

// Speedup returns how many times faster ours is than peer: the median of their
// ratios round by round, which a slow spell of the machine does not move.
func Speedup(ours, peer Result) float64 {
	ratios := make([]float64, min(len(ours.Rounds), len(peer.Rounds)))
	for i := range ratios {
		ratios[i] = peer.Rounds[i] / ours.Rounds[i]
	}
	return median(ratios)
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
