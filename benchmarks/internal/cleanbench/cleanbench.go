//go:build linux

package cleanbench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/ownerdb/ownerdb/benchmarks/internal/race"
	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
)

var ok, okOrInUse, okOrNone = []int{0}, []int{0, 3}, []int{0, 1}

type bench struct {
	*stage
	n, rounds int
	table     race.Table
}

// Run prints the ratios for check, status, gc, uninstall, fence and run.
func Run(w io.Writer, quick bool) error {
	s, err := newStage()
	defer s.close()
	b, others := &bench{stage: s, n: 10_000, rounds: 7}, 300
	if quick {
		b.n, b.rounds, others = 40, 1, 3
	}
	b.table.Title = fmt.Sprintf("cleanup, beside %d processes of 64 descriptors", others)
	for _, step := range []func() error{func() error { return b.one(others) }, b.trees, b.removals, b.scaling} {
		if err == nil {
			err = step()
		}
	}
	return errors.Join(err, b.table.Print(w))
}

// ways returns the contestants that do one verb through each interface.
func (b *bench) ways(library func() (*cleanup.Report, error), want int, args ...string) []race.Contestant {
	args = append([]string{b.cli}, args...)
	return []race.Contestant{
		{Name: "library", Run: race.Each(func() error {
			report, err := library()
			if err == nil && len(report.Databases) != want {
				err = fmt.Errorf("found %d databases of %d", len(report.Databases), want)
			}
			return err
		})},
		program("CLI", okOrInUse, args...),
		program("JSON", okOrInUse, append(args, "--json")...),
	}
}

// against races ways against a peer, and adds a row for each.
func (b *bench) against(work string, plan race.Plan, ways []race.Contestant, peer race.Contestant, target race.Target) error {
	times, err := race.Run(plan, append(ways, peer)...)
	if err != nil {
		return err
	}
	for _, way := range ways {
		b.table.Add(work+", "+way.Name, times[way.Name], times[peer.Name], target)
	}
	return nil
}

func checking(path string) func() (*cleanup.Report, error) {
	return func() (*cleanup.Report, error) {
		return cleanup.Check(context.Background(), []string{path}, cleanup.CheckOptions{})
	}
}

func collecting(dir string) func() (*cleanup.Report, error) {
	return func() (*cleanup.Report, error) {
		return cleanup.GC(context.Background(), []string{dir}, cleanup.GCOptions{})
	}
}

// one measures single databases, first alone and then in the crowd, which stays.
func (b *bench) one(others int) error {
	free, owned := filepath.Join(b.dir, "free.db"), filepath.Join(b.dir, "owned.db")
	if err := errors.Join(testdb.Make(free, "14d"), b.hold("claim", owned)); err != nil {
		return err
	}
	plan := race.Plan{Rounds: 3 * b.rounds, Ops: 5}
	var before race.Result
	for _, n := range []int{0, others} {
		if err := b.hold("crowd", strconv.Itoa(n), b.cli); err != nil {
			return err
		}
		times, err := race.Run(race.Plan{Rounds: plan.Rounds, Ops: 200}, b.ways(checking(free), 1)[0])
		if err != nil {
			return err
		}
		if n == 0 {
			before = race.Result{Name: "itself, no crowd", Rounds: times["library"].Rounds}
		} else {
			b.table.Add("check of one, library", times["library"], before, race.AtMost(1.1))
		}
	}
	guard := program("flock(1)", ok, "flock", filepath.Join(b.dir, "lock"), "true")
	return errors.Join(
		b.against("check of one, free", plan, b.ways(checking(free), 1, "check", free), program("fuser", okOrNone, "fuser", free), race.Faster(30)),
		b.against("check of one, owned", plan, b.ways(checking(owned), 1, "check", owned), program("fuser", okOrNone, "fuser", owned), race.Faster(30)),
		b.against("true behind", plan, []race.Contestant{
			program("run", ok, b.cli, "run", free, "--", "true"), program("fence", ok, b.cli, "fence", free, "--", "true"),
		}, guard, race.Target{}))
}

func (b *bench) shapes() []shape {
	return []shape{
		{name: "flat", databases: b.n},
		{name: "deep", databases: b.n, perFolder: 5},
		{name: "90% live", databases: b.n, live: 90},
		{name: "among 50 times the files", databases: b.n / 10, perFolder: 20, unrelated: 50},
		{name: "small", databases: max(b.n/100, 1)},
	}
}

// trees measures what changes nothing.
func (b *bench) trees() error {
	dir, plan := filepath.Join(b.dir, "tree"), race.Plan{Rounds: b.rounds, Ops: 1}
	for _, h := range b.shapes() {
		paths, err := h.plant(dir, "14d")
		kept := len(b.children)
		for some := range slices.Chunk(paths[:len(paths)*h.live/100], 450) {
			err = errors.Join(err, b.hold("claim", some...))
		}
		if err != nil {
			return err
		}
		what := fmt.Sprintf(" of %d %s", h.databases, h.name)
		lsof, find := program("lsof +D", okOrNone, "lsof", "+D", dir), program("find -mtime", ok, "find", dir, "-mtime", "+14")
		faster, near := race.Faster(10), race.AtMost(2)
		if h.databases != b.n { // the targets are for the full size
			faster, near = race.Target{}, race.Target{}
		}
		checks := append(b.ways(checking(dir), h.databases, "check", dir), program("status", ok, b.cli, "status", dir))
		err = errors.Join(
			b.against("check"+what, plan, checks, lsof, faster),
			b.against("idle gc"+what, plan, b.ways(collecting(dir), h.databases, "gc", dir), find, near))
		if b.dismiss(kept); err != nil {
			return err
		}
	}
	return nil
}

// removals plants the tree again before every turn.
func (b *bench) removals() error {
	memory, err := os.MkdirTemp("/dev/shm", "ownerdb-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(memory)
	dir, inMemory := filepath.Join(b.dir, "tree"), filepath.Join(memory, "tree")
	measure := func(work, dir string, h shape, ways []race.Contestant, peer race.Contestant, target race.Target) error {
		all := append(ways, peer)
		for i := range all {
			run := all[i].Run
			all[i].Before = func() error {
				_, err := h.plant(dir, "ephemeral")
				return err
			}
			all[i].Run = func(ops int) error {
				err := run(ops)
				if left, _ := filepath.Glob(filepath.Join(dir, "*.db*")); len(left) > 0 {
					err = errors.Join(err, fmt.Errorf("%d files are left", len(left)))
				}
				return err
			}
		}
		plan := race.Plan{Rounds: (b.rounds + 3) / 2, Ops: 1, Cold: true}
		return b.against(fmt.Sprintf("%s %d %s", work, h.databases, h.name), plan, all[:len(ways)], all[len(ways)], target)
	}
	gc := func(work, dir string, h shape) error {
		find := program("find -delete", ok, "find", dir, "-type", "f", "-delete")
		return measure(work, dir, h, b.ways(collecting(dir), b.n, "gc", dir), find, race.AtMost(1))
	}
	flat, deep, some := b.shapes()[0], b.shapes()[1], shape{name: "deep", databases: b.n / 2, perFolder: 5}
	uninstall := func() (*cleanup.Report, error) {
		return cleanup.Uninstall(context.Background(), []string{dir}, cleanup.UninstallOptions{})
	}
	return errors.Join(
		gc("gc removes", dir, flat), gc("gc removes", dir, deep), gc("gc removes from tmpfs", inMemory, flat),
		measure("uninstall of", dir, some, b.ways(uninstall, some.databases, "uninstall", "-y", dir), program("rm -rf", ok, "rm", "-rf", dir), race.Target{}))
}

// scaling runs the command line with 64 descriptors on one directory, and on one ten times the size.
func (b *bench) scaling() error {
	dirs := map[int]string{b.n: filepath.Join(b.dir, "tree"), 10 * b.n: filepath.Join(b.dir, "large")}
	limited := func(verb string, n int, flags ...string) []string {
		return append([]string{"sh", "-c", `ulimit -n 64 && exec "$@"`, "sh", b.cli, verb, dirs[n]}, flags...)
	}
	for n, dir := range dirs {
		if _, err := (shape{databases: n, mock: true}).plant(dir, "14d"); err != nil {
			return err
		}
	}
	tenth := strconv.Itoa(b.n)
	for _, verb := range []string{"check", "gc"} {
		work := fmt.Sprintf("%s of %d, 64 descriptors", verb, 10*b.n)
		err := b.against(work, race.Plan{Rounds: b.rounds, Ops: 1},
			[]race.Contestant{program("CLI", ok, limited(verb, 10*b.n)...)}, program("itself on "+tenth, ok, limited(verb, b.n)...), race.AtMost(11))
		if err != nil {
			return err
		}
	}
	var err error
	for _, args := range [][]string{limited("status", 10*b.n, "--json"), limited("gc", 10*b.n, "--json", "--older-than", "0", "--ignore-lifetimes")} {
		peak, peakErr := peakMemory(args)
		err = errors.Join(err, peakErr)
		b.table.AddFigure(fmt.Sprintf("peak memory of %s --json on %d", args[5], 10*b.n), fmt.Sprintf("%d MB", peak/1e6), "the limit", "100 MB")
	}
	return err
}

// peakMemory follows the high-water mark while it reads a command's output.
// The figure in wait4's answer would include this process's own.
func peakMemory(args []string) (peak int, err error) {
	cmd := exec.Command(args[0], args[1:]...)
	out, err := cmd.StdoutPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		return 0, err
	}
	for err == nil {
		_, err = io.CopyN(io.Discard, out, 64<<10)
		peak = max(peak, highWater(cmd.Process.Pid))
	}
	return peak, cmd.Wait()
}

var highWaterLine = regexp.MustCompile(`VmHWM:\s*(\d+)`)

// highWater returns the most memory that a process has had resident, or 0 once it has ended.
func highWater(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	match := highWaterLine.FindSubmatch(status)
	if match == nil {
		return 0
	}
	kib, _ := strconv.Atoi(string(match[1]))
	return kib << 10
}
