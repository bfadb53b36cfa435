package promise

import (
	"database/sql"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
)

var (
	long = flag.Bool("long", false, "run the races at full size: 1,000,000 opens, 10,000 kills, 10,000 checks, 30,000 removals, 100,000 databases")
	seed = flag.Uint64("seed", 1, "seed of the torture run's choices")
)

func sized(short, full int64) int64 {
	if *long {
		return full
	}
	if runtime.GOOS == "windows" { // each open and each new process costs several times as much
		return (short + 3) / 4
	}
	return short
}

// scans is sized for a number of calls that each run lsof on macOS.
func scans(short, full int64) int64 {
	if osfile.MacOS {
		return sized(short, full) / 10
	}
	return sized(short, full)
}

// An arena is a set of workers that open, write and close, and of loops that run cleanup commands.
type arena struct {
	t       *testing.T
	paths   []string
	workers []*exec.Cmd
	ids     uint64
	opens   atomic.Int64
	removed atomic.Int64

	mu         sync.Mutex
	committed  map[string]map[uint64]int // by path and worker
	collectors map[*os.Process]bool
	stopped    atomic.Bool
	loops      sync.WaitGroup
}

func newArena(t *testing.T, workers int, paths ...string) *arena {
	a := &arena{t: t, paths: paths, ids: *seed << 32, committed: map[string]map[uint64]int{}, collectors: map[*os.Process]bool{}}
	for _, path := range paths {
		testdb.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		testdb.Must(t, os.WriteFile(filepath.Join(filepath.Dir(path), ".stay"), nil, 0o644)) // so that uninstall leaves the folder
		a.committed[path] = map[uint64]int{}
	}
	t.Cleanup(a.stop)
	for range workers {
		a.workers = append(a.workers, a.hire())
	}
	return a
}

func (a *arena) hire() *exec.Cmd {
	a.ids++
	id := a.ids
	cmd := command("actor", append([]string{"work", fmt.Sprint(id)}, a.paths...)...)
	cmd.Stdout = &lines{f: func(line string) {
		var path, n int
		if _, err := fmt.Sscanf(line, "committed %d %d", &path, &n); err != nil {
			a.t.Errorf("a worker says: %s", line)
			return
		}
		a.opens.Add(1)
		a.mu.Lock()
		defer a.mu.Unlock()
		a.committed[a.paths[path]][id] = n
	}}
	cmd.Stderr, cmd.Env = cmd.Stdout, append(os.Environ(), "GOMAXPROCS=1")
	testdb.Must(a.t, cmd.Start())
	return cmd
}

// loop runs a command of ownerdb again and again. It may find databases in use, or be killed, but not fail.
func (a *arena) loop(rest time.Duration, args ...string) {
	a.loops.Go(func() {
		for ; !a.stopped.Load(); time.Sleep(rest) {
			var out strings.Builder
			cmd := ownerdb(args...)
			cmd.Stdout, cmd.Stderr = &out, &out
			a.mu.Lock()
			if cmd.Start() == nil {
				a.collectors[cmd.Process] = true
			}
			a.mu.Unlock()
			err := cmd.Wait()
			a.mu.Lock()
			spared := a.collectors[cmd.Process]
			delete(a.collectors, cmd.Process)
			a.mu.Unlock()
			if code := cmd.ProcessState.ExitCode(); spared && code != 0 && code != 3 {
				a.t.Errorf("%v: %v\n%s", args, err, &out)
			}
			a.removed.Add(int64(strings.Count(out.String(), "removed  ")))
		}
	})
}

func (a *arena) killCollector() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, p := range slices.Collect(maps.Keys(a.collectors)) {
		if a.collectors[p] && p.Kill() == nil {
			a.collectors[p] = false
			return true
		}
	}
	return false
}

func (a *arena) stop() {
	a.stopped.Store(true)
	for _, cmd := range a.workers {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	a.loops.Wait()
}

// await waits until the workers have made that many opens, and fails if they stall.
func (a *arena) await(opens int64) {
	until(a.t, "the workers make progress", func() bool { return a.opens.Load() >= opens || a.t.Failed() })
}

func TestTorture(t *testing.T) {
	dir := testdb.Dir(t)
	scratch, kept := filepath.Join(dir, "scratch"), filepath.Join(dir, "kept")
	paths := []string{filepath.Join(kept, "kept-wal.db"), filepath.Join(kept, "kept-rollback.db")}
	for _, name := range []string{"a/wal.db", "a/rollback.db", "b/wal.db", "c/rollback.db", "d/wal.db", "d/sweep-wal.db"} {
		paths = append(paths, filepath.Join(scratch, name))
	}
	a := newArena(t, 6, paths...)
	const rest = 15 * time.Millisecond
	a.loop(rest, "gc", dir)
	a.loop(rest, "gc", scratch, "--older-than", "0", "--unmanaged")
	a.loop(rest, "uninstall", "-y", filepath.Join(scratch, "a"))
	a.loop(rest, "uninstall", "-y", filepath.Join(scratch, "b"), filepath.Join(scratch, "c"))

	random := rand.New(rand.NewPCG(*seed, 0))
	opens, kills := sized(2000, 1_000_000), max(20, scans(40, 10_000))
	var collectorKills, deletions int
	var killed int64
	for ; killed < kills && !t.Failed(); killed++ {
		a.await((killed + 1) * opens / kills)
		i := random.IntN(len(a.workers))
		dead := a.workers[i]
		_ = dead.Process.Kill()
		_ = dead.Wait()
		report, err := cleanup.Check(t.Context(), []string{dir}, cleanup.CheckOptions{})
		testdb.Must(t, err)
		for _, d := range report.Databases {
			if d.State == cleanup.Unknown || slices.ContainsFunc(d.Owners, func(h cleanup.Holder) bool { return h.PID == dead.Process.Pid }) {
				t.Errorf("after pid %d was killed: %+v", dead.Process.Pid, d)
			}
		}
		a.workers[i] = a.hire()
		time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
		if a.killCollector() {
			collectorKills++
		}
		if random.IntN(2) == 0 && os.Remove(paths[random.IntN(len(paths))]+"-owner") == nil {
			deletions++
		}
	}
	a.stop()

	for _, path := range paths[:2] {
		db, err := sql.Open("ownerdb", path)
		testdb.Must(t, err)
		for id, acknowledged := range a.committed[path] {
			var stored int
			if err := db.QueryRow(`SELECT n FROM counts WHERE id = ?`, int64(id)).Scan(&stored); err != nil || stored < acknowledged {
				t.Errorf("%s: worker %d committed %d, and the database has %d (%v)", path, id, acknowledged, stored, err)
			}
		}
		db.Close()
		if verdict := query(t, path, `PRAGMA integrity_check`); verdict != "ok" {
			t.Errorf("%s: %s", path, verdict)
		}
	}
	if a.removed.Load() == 0 {
		t.Error("nothing was ever removed, so nothing was tested")
	}
	t.Logf("seed %d: %d opens, %d owners and %d collectors killed, %d sidecars deleted, %d removals",
		*seed, a.opens.Load(), killed, collectorKills, deletions, a.removed.Load())
}

func TestOpenersRaceCleanup(t *testing.T) {
	for name, loops := range map[string][][]string{
		"two collectors": {{"gc"}, {"gc", "--older-than", "0", "--unmanaged"}},
		"uninstall":      {{"uninstall", "-y", "--wait", "50ms"}},
		"fence and rm":   {{"fence", "--wait", "50ms", "--", "sh", "-c", `rm -rf "$0"/* && echo "removed  all"`}},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "fence and rm" && runtime.GOOS == "windows" {
				t.Skip("needs a Unix shell")
			}
			dir := testdb.Dir(t)
			a := newArena(t, 2, filepath.Join(dir, "wal.db"), filepath.Join(dir, "rollback.db"), filepath.Join(dir, "sweep.db"))
			for _, args := range loops {
				if args = slices.Insert(args, 1, dir); args[0] == "fence" {
					args = append(args, dir)
				}
				a.loop(0, args...)
			}
			for a.opens.Load() < sized(500, 50_000) && !t.Failed() {
				a.await(a.opens.Load() + 100)
			}
			until(t, "something is removed", func() bool { return a.removed.Load() >= 5 || t.Failed() })
			a.stop()
			t.Logf("%d opens, %d removals", a.opens.Load(), a.removed.Load())
		})
	}
}

func TestParallelChecksNeverSeeEachOther(t *testing.T) {
	dir, db := newDB(t)
	closed(t, db)
	closed(t, filepath.Join(dir, "plain.db")+"?_owner_guest=1")
	a := newArena(t, 0)
	a.loop(0, "gc", dir, "--json")
	a.loop(0, "check", dir)
	var checks atomic.Int64
	var checkers sync.WaitGroup
	checkers.Go(func() { // gc raises its fence only where there is something to do
		for checks.Load() < scans(1000, 10_000) {
			if err := testdb.Edit(db, 0, func(b []byte) { b[12] |= 4 }); err != nil {
				t.Error(err)
			}
			report, err := cleanup.GC(t.Context(), []string{dir}, cleanup.GCOptions{})
			if err != nil {
				t.Error(err)
			} else if kept, _ := report.Total(cleanup.Kept); kept != 2 || report.State() != cleanup.Free {
				t.Errorf("gc: %+v", report)
			}
		}
	})
	for range 8 {
		checkers.Go(func() {
			for checks.Add(1) <= scans(1000, 10_000) {
				if report, err := cleanup.Check(t.Context(), []string{dir}, cleanup.CheckOptions{}); err != nil || report.State() != cleanup.Free {
					t.Errorf("%+v, %v", report, err)
				}
			}
		})
	}
	checkers.Wait()
}

// A commit that succeeds in a file which has been unlinked is a silent loss. An error is not silent.
const racer = `
import os, random, sqlite3, sys, time
path, random_ = sys.argv[1], random.Random(1)
print("ready", flush=True)
while True:
    try:
        db = sqlite3.connect(path, isolation_level=None)
        try:
            db.execute("PRAGMA synchronous=OFF")
            if random_.random() < 0.5:
                db.execute("PRAGMA journal_mode=WAL")
            db.executescript("CREATE TABLE IF NOT EXISTS t(x); INSERT INTO t VALUES (1)")
            for fd in os.scandir("/proc/self/fd"):
                target = os.readlink(fd.path)
                if target.startswith(path) and target.endswith("(deleted)"):
                    print("lost", target, flush=True)
        finally:
            db.close()
    except sqlite3.Error as e:
        print("loud", e, flush=True)
    time.sleep(random_.random() / 2000)
`

func TestRemovalsRacedByCSQLite(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the racer reads /proc")
	}
	need(t, "python3")
	dir, db := newDB(t)
	other := start(t, exec.Command("python3", "-c", racer, db))
	var removed, tries int64
	options := cleanup.GCOptions{OlderThan: new(time.Duration(0)), Unmanaged: true}
	deadline := time.Now().Add(time.Duration(sized(2, 90)) * time.Minute)
	for removed < scans(100, 30_000) {
		if time.Now().After(deadline) {
			t.Fatalf("only %d removals in %d tries", removed, tries)
		}
		report, err := cleanup.GC(t.Context(), []string{dir}, options)
		testdb.Must(t, err)
		n, _ := report.Total(cleanup.Removed)
		if failed, _ := report.Total(cleanup.Failed); failed > 0 {
			// Without a lease the racer can use the old database and then create a new one. The old one must be kept.
			if !osfile.MacOS || !strings.Contains(report.Databases[0].Reason, "a new database has the name") {
				t.Fatalf("%+v", report)
			}
			testdb.Must(t, os.Remove(db+"-owner~0"))
		}
		removed, tries = removed+int64(n), tries+1
	}
	other.Kill()
	out := other.Rest()
	if strings.Contains(out, "lost") {
		t.Error(out)
	}
	t.Logf("%d removals in %d runs of gc; the program got %d errors", removed, tries, strings.Count(out, "loud"))
}
