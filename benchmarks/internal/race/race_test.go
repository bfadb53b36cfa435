package race

import (
	"errors"
	"strings"
	"testing"
)

func TestContestantsTakeTurns(t *testing.T) {
	var order string
	named := func(name string) Contestant {
		return Contestant{Name: name, Run: Each(func() error { order += name; return nil })}
	}
	results, err := Run(Plan{Rounds: 2, Ops: 2}, named("a"), named("b"))
	if err != nil || order != "aabb"+"bbaa"+"aabb" || len(results["a"].Rounds) != 2 {
		t.Errorf("order %q, results %v, error %v", order, results, err)
	}

	failure := errors.New("no")
	if _, err := Run(Plan{Rounds: 1, Ops: 1}, Contestant{Run: func(int) error { return failure }}); !errors.Is(err, failure) {
		t.Errorf("got %v, want the contestant's error", err)
	}
}

func TestTableJudgesRoundByRound(t *testing.T) {
	ours, peer := Result{"ours", []float64{100, 900, 100}}, Result{"peer", []float64{200, 1800, 50}}
	for target, want := range map[Target]string{
		Faster(2):   "2.00x as fast at least 2 met",
		Faster(3):   "2.00x as fast at least 3 MISSED",
		AtMost(0.5): "0.50x the time at most 0.5 met",
		AtMost(0.4): "0.50x the time at most 0.4 MISSED",
	} {
		var table Table
		table.Add("work", ours, peer, target)
		var out strings.Builder
		if err := table.Print(&out); err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(strings.Fields(out.String()), " "); !strings.HasSuffix(got, "work 100ns peer 200ns "+want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
