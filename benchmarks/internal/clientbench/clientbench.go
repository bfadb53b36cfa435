//go:build linux

// Package clientbench measures the Node and Python clients. The scripts bench.mjs and bench.py in the folder
// clients do the work and time it.
package clientbench

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/ownerdb/ownerdb/benchmarks/internal/race"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/proc"
	"github.com/ownerdb/ownerdb/internal/sidecar"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
)

// A script is one running benchmark script.
type script struct {
	cmd    *exec.Cmd
	input  io.WriteCloser
	output io.Reader
}

// A bench is a folder with the binary and a database.
type bench struct{ binary, db string }

// with starts a script, and ends it after use.
func (b bench) with(language []string, use func(script) error) error {
	cmd := exec.Command(language[0], language[1], b.db)
	cmd.Dir, cmd.Stderr = "../clients", os.Stderr
	cmd.Env = append(os.Environ(), "OWNERDB_BINARY="+b.binary, "PYTHONPATH=python")
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, cmd.Start()); err != nil {
		return err
	}
	return errors.Join(use(script{cmd, input, output}), input.Close(), cmd.Wait())
}

// do has the script do some work, and adds the time for each operation to the work's result.
func (s script) do(times race.Results, work string, ops int) error {
	fmt.Fprintln(s.input, work, ops)
	var took float64
	_, err := fmt.Fscanln(s.output, &took)
	times[work] = race.Result{Name: work, Rounds: append(times[work].Rounds, took/float64(ops))}
	return err
}

// inTurns gives each work a turn in each round, after one round that is not counted.
func (b bench) inTurns(language []string, plan race.Plan, works ...string) (race.Results, error) {
	times := race.Results{}
	return times, b.with(language, func(s script) (err error) {
		for round := range plan.Rounds + 1 {
			if round == 1 {
				clear(times)
			}
			for i := range works {
				err = errors.Join(err, s.do(times, works[(i+round)%len(works)], plan.Ops))
			}
		}
		return err
	})
}

// firstOf gives each work a new process in each round, so that each pays for that process's first child.
func (b bench) firstOf(language []string, rounds int, works ...string) (times race.Results, err error) {
	times = race.Results{}
	for i := range rounds * len(works) {
		err = errors.Join(err, b.with(language, func(s script) error { return s.do(times, works[i%len(works)], 1) }))
	}
	return times, err
}

// helperMemory returns the helper's peak resident size with that many claims, asked for all at once.
func (b bench) helperMemory(language []string, claims int) (size string, err error) {
	for i := range claims {
		err = errors.Join(err, testdb.Write(fmt.Sprint(b.db, ".", i)))
	}
	err = errors.Join(err, b.with(language, func(s script) error {
		if err := s.do(race.Results{}, "many", claims); err != nil {
			return err
		}
		client, _ := proc.Lookup(s.cmd.Process.Pid)
		helpers := proc.Descendants(client.ID)
		if len(helpers) != 1 {
			return fmt.Errorf("%d helper processes", len(helpers))
		}
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", helpers[0].PID))
		_, peak, _ := bytes.Cut(status, []byte("VmHWM:"))
		var kib float64
		_, scanErr := fmt.Sscan(string(peak), &kib)
		size = fmt.Sprintf("%.1f MB", kib*1024/1e6)
		return errors.Join(err, scanErr)
	}))
	return size, err
}

// afterKill returns the longest of some times from SIGKILL to the end of the client's claim.
func (b bench) afterKill(language []string, rounds int) (longest time.Duration, err error) {
	for range rounds {
		var seen error
		_ = b.with(language, func(s script) error { // its error is the kill
			seen = s.do(race.Results{}, "hold", 1)
			start := time.Now()
			seen = errors.Join(seen, s.cmd.Process.Kill())
			for seen == nil && sidecar.Glance(osfile.Anywhere, b.db).Held && time.Since(start) < time.Minute {
				time.Sleep(100 * time.Microsecond)
			}
			longest = max(longest, time.Since(start))
			return nil
		})
		err = errors.Join(err, seen)
	}
	return longest, err
}

// Run prints what a claim costs in Node and in Python. It needs "npm ci" to have run in the folder clients.
func Run(w io.Writer, quick bool) error {
	dir, err := os.MkdirTemp("", "ownerdb-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b := bench{filepath.Join(dir, "ownerdb"), filepath.Join(dir, "app.db")}
	build := exec.Command("go", "build", "-C", "..", "-ldflags=-s -w", "-o", b.binary, "./cmd/ownerdb")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // as in a release
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	if err := testdb.Write(b.db); err != nil {
		return err
	}
	plan, claims := race.Plan{Rounds: 31, Ops: 300}, 1000
	if quick {
		plan, claims = race.Plan{Rounds: 1, Ops: 1}, 2
	}

	node, python := strings.Fields("node bench.mjs"), strings.Fields("python3 bench.py")
	nodeWarm, err1 := b.inTurns(node, plan, "own", "lockfile")
	pythonWarm, err2 := b.inTurns(python, plan, "own")
	nodeFirst, err3 := b.firstOf(node, plan.Rounds, "hold", "true", "node")
	pythonFirst, err4 := b.firstOf(python, plan.Rounds, "hold", "true", "python")
	memory, err5 := b.helperMemory(node, claims)
	released, err6 := b.afterKill(node, plan.Rounds)
	if err := errors.Join(err1, err2, err3, err4, err5, err6); err != nil {
		return err
	}
	table := race.Table{Title: "the Node and Python clients"}
	table.Add("Node: own and release", nodeWarm["own"], nodeWarm["lockfile"], race.Faster(2))
	table.AddFigure("Python: own and release", race.Format(pythonWarm["own"].Median()), "", "")
	table.Add("Node: the first claim", nodeFirst["hold"], nodeFirst["true"], race.AtMost(2))
	table.Add("Node: the first claim", nodeFirst["hold"], nodeFirst["node"], race.Target{})
	table.Add("Python: the first claim", pythonFirst["hold"], pythonFirst["true"], race.AtMost(2))
	table.Add("Python: the first claim", pythonFirst["hold"], pythonFirst["python"], race.Target{})
	table.AddFigure(fmt.Sprint("the helper with ", claims, " claims"), memory, "the target", "20 MB")
	table.AddFigure("from SIGKILL to the release, slowest", race.Format(released), "the target", "100ms")
	return table.Print(w)
}
