package promise

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
)

// A job is a command of upkeep, at work on a database that has its only row, "old", in a dead owner's WAL.
// The database is a.db in from, and has the lifetime 30d. to is a second folder.
type job struct {
	name  string
	steps []string
	fails []string // the calls that a full disk can fail
	far   bool     // to is on another file system
	// prepare, if set, changes the scene.
	prepare func(t *testing.T, s scene)
	command func(s scene) *exec.Cmd
	// safe holds wherever the command has stopped, and done after it has finished.
	safe, done func(t *testing.T, s scene)
}

type scene struct{ from, to, db, target string }

var (
	draftSteps  = []string{"draft.created", "draft.writing", "draft.written", "draft.synced", "draft.published"}
	renameSteps = slices.Concat(draftSteps, []string{"move.locked", "move.marked", "move.renamed", "move.arrived"}, removeSteps[2:])
	copySteps   = slices.Concat(draftSteps, []string{"move.locked", "move.arrived", "draft.published draft.published draft.published"}, removeSteps)
	engineSteps = []string{"hold.judged", "engine.opened", "engine.written", "maintain.done"}
	moveFails   = []string{"write", "sync", "rename", "sidecar"}
)

func move(s scene) *exec.Cmd { return ownerdb("move", s.db, s.target) }

func trash(s scene) *exec.Cmd {
	return ownerdb("gc", s.from, "--older-than", "0", "--ignore-lifetimes", "--trash", s.to)
}

func restore(s scene) *exec.Cmd { return ownerdb("restore", s.target, s.db) }

var jobs = []job{
	{
		name:    "backup",
		steps:   slices.Concat(draftSteps, []string{"backup.claimed", "backup.reading", "backup.copied", "backup.logged", "engine.opened", "engine.written"}),
		fails:   []string{"write", "sync", "rename"},
		command: func(s scene) *exec.Cmd { return ownerdb("backup", s.db, s.target) },
		safe:    func(t *testing.T, s scene) { wantRows(t, "old", s.db); wantRowsSomewhere(t, s) },
		done: func(t *testing.T, s scene) {
			wantFiles(t, s.to, "a.db")
			wantLifetime(t, s.db, "30d")
			wantRows(t, "old", s.db, s.target)
		},
	},
	{name: "move", steps: renameSteps, fails: moveFails, command: move, safe: wantRowsSomewhere, done: wantMoved("30d")},
	{name: "move far", far: true, steps: copySteps, fails: moveFails, command: move, safe: wantRowsSomewhere, done: wantMoved("30d")},
	{name: "trash", steps: renameSteps, fails: moveFails, command: trash, safe: wantRowsSomewhere, done: wantMoved("7d")},
	{name: "trash far", far: true, steps: copySteps, fails: moveFails, command: trash, safe: wantRowsSomewhere, done: wantMoved("7d")},
	{
		name:    "restore",
		steps:   slices.Concat(draftSteps, engineSteps, []string{"draft.created draft.created", "draft.synced draft.synced", "move.locked", "replace.kept", "replace.watched", "replace.exchanged", "replace.swapped", "replace.cleared"}),
		fails:   moveFails,
		prepare: func(t *testing.T, s scene) { write(t, s.target, `CREATE TABLE t(x); INSERT INTO t VALUES ('new')`) },
		command: restore,
		safe: func(t *testing.T, s scene) {
			if rows(t, s.db) != "old" {
				wantRows(t, "new", s.db)
				wantKept(t, s)
			}
		},
		done: func(t *testing.T, s scene) {
			wantRows(t, "new", s.db)
			wantKept(t, s)
			for _, name := range testdb.Files(t, s.from) {
				if db, _ := family.Split(name); strings.Contains(name, "~") || strings.HasSuffix(name, "-wal") || !family.Exists(filepath.Join(s.from, db)) {
					t.Errorf("%s is left", name)
				}
			}
		},
	},
	{
		name:    "compact",
		steps:   append([]string{"engine.opened engine.opened", "engine.written engine.written"}, engineSteps...),
		command: func(s scene) *exec.Cmd { return ownerdb("compact", "--vacuum", s.from) },
		safe:    func(t *testing.T, s scene) { wantRows(t, "old", s.db) },
		done: func(t *testing.T, s scene) {
			wantFiles(t, s.from, "a.db a.db-owner")
			wantLifetime(t, s.db, "30d")
			if d := only(t, 0, ownerdb("status", s.db)); d.Bytes > 20_000 {
				t.Errorf("it still has %d bytes", d.Bytes)
			}
			wantRows(t, "old", s.db)
		},
	},
}

func jobNamed(name string) job {
	return jobs[slices.IndexFunc(jobs, func(j job) bool { return j.name == name })]
}

// set makes the job's scene in two folders.
func (j job) set(t *testing.T, from, to string) scene {
	s := scene{from, to, filepath.Join(from, "a.db"), filepath.Join(to, "a.db")}
	server := start(t, owner(s.db+"?_owner_lifetime=30d&_synchronous=off"))
	ask(server, walAndRow+"; CREATE TABLE u AS SELECT zeroblob(30000); DROP TABLE u")
	server.Kill()
	if j.prepare != nil {
		j.prepare(t, s)
	}
	return s
}

func (j job) stage(t *testing.T) scene {
	if j.far {
		return j.set(t, testdb.Dir(t), farDir(t))
	}
	return j.set(t, testdb.Dir(t), testdb.Dir(t))
}

// farDir returns a temporary folder on another file system.
func farDir(t *testing.T) string {
	mount := os.Getenv("OWNERDB_TEST_MOUNT")
	dir, err := os.MkdirTemp(cmp.Or(mount, "/dev/shm"), "ownerdb-test-")
	if err != nil {
		t.Skip("no second file system at /dev/shm or OWNERDB_TEST_MOUNT")
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	here, _ := osfile.Anywhere.Stat(t.TempDir())
	if there, _ := osfile.Anywhere.Stat(dir); mount == "" && here.Dev == there.Dev {
		t.Skip("temporary folders are on the file system of /dev/shm")
	}
	return dir
}

// finish runs the command again. It may find that there is nothing left to do.
func (j job) finish(t *testing.T, s scene) {
	t.Helper()
	out, err := j.command(s).CombinedOutput()
	if err != nil && (j.name != "backup" || !strings.Contains(string(out), "already exists")) {
		t.Fatalf("%v\n%s", err, out)
	}
	j.done(t, s)
}

func write(t *testing.T, db, statements string) {
	conn, err := sqlite3.Open(db)
	testdb.Must(t, err)
	testdb.Must(t, errors.Join(conn.Exec(statements), conn.Close()))
}

func rows(t *testing.T, db string) string {
	t.Helper()
	return query(t, "file:"+filepath.ToSlash(db)+"?mode=rw&_owner_guest=1",
		"SELECT group_concat(x) FROM t WHERE (SELECT * FROM pragma_integrity_check) = 'ok'")
}

func wantRows(t *testing.T, want string, dbs ...string) {
	t.Helper()
	for _, db := range dbs {
		if got := rows(t, db); got != want {
			t.Fatalf("%s has %q, want %q", db, got, want)
		}
	}
}

func wantLifetime(t *testing.T, db, want string) {
	t.Helper()
	if got := lifetimeOf(t, db); got != want {
		t.Fatalf("%s has the lifetime %s, want %s", db, got, want)
	}
}

// wantRowsSomewhere wants a database under one of the names at least, and each one whole.
func wantRowsSomewhere(t *testing.T, s scene) {
	t.Helper()
	there := slices.DeleteFunc([]string{s.db, s.target}, func(db string) bool { return !family.Exists(db) })
	if len(there) == 0 {
		t.Fatalf("it is gone: %v, %v", testdb.Files(t, s.from), testdb.Files(t, s.to))
	}
	wantRows(t, "old", there...)
}

func wantMoved(lifetime string) func(*testing.T, scene) {
	return func(t *testing.T, s scene) {
		t.Helper()
		wantFiles(t, s.from, "")
		wantLifetime(t, s.target, lifetime)
		wantRows(t, "old", s.target)
		wantFiles(t, s.to, "a.db a.db-owner")
	}
}

// wantKept wants the old database among those that restores have kept.
func wantKept(t *testing.T, s scene) {
	t.Helper()
	kept, _ := filepath.Glob(s.db + ".replaced-*[0-9]")
	if !slices.ContainsFunc(kept, func(db string) bool { return lifetimeOf(t, db) == "7d" && rows(t, db) == "old" }) {
		t.Fatalf("the old database is not among %v", kept)
	}
}

// killAt kills the command at a step. A step that is listed several times is passed until the last.
func killAt(t *testing.T, step string, cmd *exec.Cmd) {
	if step == "replace.exchanged" && runtime.GOOS == "windows" {
		t.Skip("Windows replaces the file in one rename")
	}
	child := pause(t, step, cmd)
	for range strings.Count(step, " ") {
		child.Send("")
		child.Expect("paused")
	}
	child.Kill()
}

func TestUpkeepKilledAtEachStep(t *testing.T) {
	t.Parallel()
	for _, j := range jobs {
		if runtime.GOOS == "windows" && (j.far || j.name == "trash") {
			t.Run(j.name, func(t *testing.T) {
				t.Skip("new processes are slow here, and move and restore have most of these steps")
			})
			continue
		}
		t.Run(j.name+"/next run finishes", func(t *testing.T) {
			each(t, j.steps, func(t *testing.T, step string) {
				s := j.stage(t)
				killAt(t, step, j.command(s))
				j.finish(t, s)
			})
		})
		t.Run(j.name+"/gc and openers lose nothing", func(t *testing.T) {
			each(t, j.steps, func(t *testing.T, step string) {
				s := j.stage(t)
				killAt(t, step, j.command(s))
				exits(t, 0, ownerdb("gc", s.from, s.to))
				for _, name := range append(testdb.Files(t, s.from), testdb.Files(t, s.to)...) {
					if strings.Contains(name, "~") {
						t.Errorf("gc has left %s", name)
					}
				}
				j.safe(t, s)
			})
		})
	}
}

func TestUpkeepWhenEachCallFindsTheDiskFull(t *testing.T) {
	t.Parallel()
	for _, j := range jobs {
		t.Run(j.name, func(t *testing.T) {
			each(t, j.fails, func(t *testing.T, call string) {
				s := j.stage(t)
				before := testdb.Files(t, s.to)
				exits(t, 1, hooked(j.command(s), fmt.Sprintf("OWNERDB_FAIL=%s=%d", call, int(syscall.ENOSPC))))
				wantFiles(t, s.to, strings.Join(before, " "))
				wantLifetime(t, s.db, "30d")
				j.finish(t, s)
			})
		})
	}
}

// The WAL that a killed move has left under either name must not get into a new database there.
func TestNewDatabaseAfterAKilledMoveStartsEmpty(t *testing.T) {
	t.Parallel()
	each(t, []string{"move.marked", "move.renamed"}, func(t *testing.T, step string) {
		s := jobNamed("move").stage(t)
		killAt(t, step, move(s))
		vacant, whole := s.target, s.db
		if step == "move.renamed" {
			vacant, whole = whole, vacant
		}
		if tables := query(t, vacant, "SELECT count(*) FROM sqlite_schema"); tables != "0" {
			t.Errorf("the new database has %s tables", tables)
		}
		wantRows(t, "old", whole)
	})
}

func TestKilledRestoreNeverReplaysAWALThatCannotBeFolded(t *testing.T) {
	t.Parallel()
	each(t, []string{"replace.exchanged", "replace.swapped", "replace.cleared"}, func(t *testing.T, step string) {
		s := jobNamed("restore").stage(t)
		testdb.Must(t, os.WriteFile(s.db, make([]byte, 4096), 0o644))
		killAt(t, step, restore(s))
		wantRows(t, "new", s.db)
		if kept, _ := filepath.Glob(s.db + ".replaced-*-wal"); len(kept) != 1 {
			t.Errorf("the old WAL is not kept: %v", testdb.Files(t, s.from))
		}
	})
}

func TestProgramThatComesDuringUpkeepCallsItOff(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		job  job
		step string
	}{{jobNamed("move"), "draft.published"}, {jobNamed("move far"), "move.arrived"}, {jobNamed("restore"), "replace.kept"}} {
		t.Run(c.job.name, func(t *testing.T) {
			s := c.job.stage(t)
			before := testdb.Files(t, s.to)
			command := pause(t, c.step, c.job.command(s))
			stranger, err := os.Open(s.db)
			testdb.Must(t, err)
			defer stranger.Close()
			if command.Send(""); command.Wait() != 3 {
				t.Fatalf("exit code %d", command.Wait())
			}
			wantFiles(t, s.to, strings.Join(before, " "))
			if kept, _ := filepath.Glob(s.db + ".replaced*"); kept != nil {
				t.Error(kept)
			}
			wantLifetime(t, s.db, "30d")
			wantRows(t, "old", s.db)
		})
	}
}

func TestKilledDrainHoldsNobodyUp(t *testing.T) {
	t.Parallel()
	dir, db := newDB(t)
	start(t, owner(db))
	drain := pause(t, "drain.started", ownerdb("uninstall", "-y", "--drain", dir))
	wantText(t, exits(t, 1, owner(db+"?_owner_wait=0")), "fenced")
	drain.Kill()
	start(t, owner(db+"?_owner_wait=0"))
}

func TestOnlyOneOfTwoGuardsGetsAMissingName(t *testing.T) {
	t.Parallel()
	_, db := newDB(t)
	uninstall := func() *exec.Cmd { return ownerdb("uninstall", "-y", "--missing-ok", "--drain", "--wait", "1ms", db) }
	first := pause(t, "guard.checked", uninstall())
	second := pause(t, "guard.barred", uninstall())
	first.Send("")
	if code := first.Wait(); code != 3 {
		t.Errorf("the first went on beside the second, and exited with %d", code)
	}
	second.Send("")
	if code := second.Wait(); code != 0 {
		t.Errorf("the second exited with %d", code)
	}
}
