package driverbench

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/ownerdb/ownerdb/benchmarks/internal/race"
)

// Wazero prints today's engine beside its last release on wazero. One module
// cannot hold both, so wazero/main.go is built against each, and run as a child.
// The current directory must be the benchmarks module.
func Wazero(w io.Writer, quick bool) error {
	starts, rounds := 7, 31
	if quick {
		starts, rounds = 1, 3
	}
	return inTempDir(func(dir string) (err error) {
		var engines [2]*engine
		for i, source := range []struct{ name, dir, what string }{{"today", ".", "wazero/main.go"}, {"wazero", "wazero", "."}} {
			e := &engine{name: source.name, program: filepath.Join(dir, source.name+".exe"), path: filepath.Join(dir, source.name+".db")}
			compile := exec.Command("go", "build", "-o", e.program, source.what)
			compile.Dir = source.dir
			if out, err := compile.CombinedOutput(); err != nil {
				return fmt.Errorf("building for %s (run from benchmarks/): %w\n%s", e.name, err, out)
			}
			if _, err := build(e.path, 10_000, "wal"); err != nil {
				return err
			}
			if err := e.start(); err != nil {
				return err
			}
			defer func() { err = errors.Join(err, e.stop()) }()
			engines[i] = e
		}

		table := race.Table{Title: "the engine that ownerdb links, against v0.32.0 on wazero"}
		measure := func(work string, plan race.Plan, run func(e *engine, ops int) error) error {
			var contestants []race.Contestant
			for _, e := range engines {
				contestants = append(contestants, race.Contestant{Name: e.name, Run: func(ops int) error { return run(e, ops) }})
			}
			times, err := race.Run(plan, contestants...)
			if err == nil {
				table.Add(work, times["today"], times["wazero"], race.Target{})
			}
			return err
		}
		if err := measure("start a process and run one query", race.Plan{Rounds: starts, Ops: 1}, (*engine).startUp); err != nil {
			return err
		}
		today, err1 := engines[0].ask("memory", 10)
		old, err2 := engines[1].ask("memory", 10)
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		table.AddFigure("resident memory with ten connections", today, "wazero", old)
		for _, work := range []struct {
			name string
			ops  int
		}{{"point", 1000}, {"insert", 2000}, {"aggregate", 2}} {
			err := measure(work.name, race.Plan{Rounds: rounds, Ops: work.ops}, func(e *engine, ops int) error {
				_, err := e.ask(work.name, ops)
				return err
			})
			if err != nil {
				return err
			}
		}
		return table.Print(w)
	})
}

// An engine is wazero/main.go, built against one release.
type engine struct {
	name, program, path string

	child   *exec.Cmd
	input   io.WriteCloser
	answers *bufio.Reader
}

func (e *engine) startUp(int) error {
	cmd := exec.Command(e.program, e.path)
	cmd.Stdin, cmd.Stderr = strings.NewReader("point 1\n"), os.Stderr
	return cmd.Run()
}

func (e *engine) start() (err error) {
	e.child = exec.Command(e.program, e.path)
	e.child.Stderr = os.Stderr
	if e.input, err = e.child.StdinPipe(); err != nil {
		return err
	}
	output, err := e.child.StdoutPipe()
	if err != nil {
		return err
	}
	e.answers = bufio.NewReader(output)
	if err := e.child.Start(); err != nil {
		return err
	}
	_, err = e.ask("point", 1)
	return err
}

func (e *engine) ask(work string, ops int) (string, error) {
	if _, err := fmt.Fprintln(e.input, work, ops); err != nil {
		return "", err
	}
	answer, err := e.answers.ReadString('\n')
	return strings.TrimSpace(answer), err
}

func (e *engine) stop() error { return errors.Join(e.input.Close(), e.child.Wait()) }
