package promise

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/internal/test/testproc"
	_ "github.com/ownerdb/ownerdb/ownerdb"
)

// bin has ownerdb and actor, and in its folder "hooked" the same with failpoints.
var bin string

func TestMain(m *testing.M) {
	if bin = os.Getenv("OWNERDB_TEST_BIN"); bin != "" { // built beforehand, for a system without Go
		m.Run()
		return
	}
	var err error
	if bin, err = os.MkdirTemp("", "ownerdb-bin-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(bin)
	_ = os.Chmod(bin, 0o755) // for a second user
	for folder, tags := range map[string]string{"": "", "hooked": "failpoint"} {
		if osfile.MacOS {
			tags += ",likemacos"
		}
		build := exec.Command("go", "build", "-tags="+tags, "-o", filepath.Join(bin, folder)+"/", "../../../cmd/ownerdb", "./actor")
		if out, err := build.CombinedOutput(); err != nil {
			log.Panicf("%v\n%s", err, out)
		}
	}
	m.Run()
}

// watchSources lists the folders that only the built programs import, so that a change there ends go test's caching.
var watchSources = sync.OnceFunc(func() {
	for _, dir := range []string{"../../../cmd/internal/cli", "../../failpoint", "actor"} {
		_, _ = os.ReadDir(dir)
	}
})

func command(program string, args ...string) *exec.Cmd {
	watchSources()
	if runtime.GOOS == "windows" {
		program += ".exe"
	}
	return exec.Command(filepath.Join(bin, program), args...)
}

func ownerdb(args ...string) *exec.Cmd { return command("ownerdb", args...) }
func owner(dsn string) *exec.Cmd       { return command("actor", "own", dsn) }

// start starts a command and waits for its "ready".
func start(t *testing.T, cmd *exec.Cmd) *testproc.Child {
	t.Helper()
	child := testproc.Start(t, cmd)
	child.Expect("ready")
	return child
}

// ask gives an actor an order and returns its answer.
func ask(child *testproc.Child, order string) string {
	child.Send(order)
	return child.Expect("ok")
}

const (
	walAndRow = `exec PRAGMA journal_mode=WAL; CREATE TABLE t(x); INSERT INTO t VALUES ('old')`
	ephemeral = "?_owner_lifetime=ephemeral"
)

func newDB(t *testing.T) (dir, db string) {
	dir = testdb.Dir(t)
	return dir, filepath.Join(dir, "a.db")
}

// closed leaves a database that was written and closed.
func closed(t *testing.T, dsn string) {
	t.Helper()
	db, err := sql.Open("ownerdb", dsn)
	testdb.Must(t, err)
	defer db.Close()
	_, err = db.Exec(`CREATE TABLE IF NOT EXISTS t(x); INSERT INTO t VALUES ('old')`)
	testdb.Must(t, err)
}

// crashed leaves a database whose only row is in its WAL.
func crashed(t *testing.T, dsn string) {
	t.Helper()
	child := start(t, owner(dsn))
	ask(child, walAndRow)
	child.Kill()
}

func query(t *testing.T, path, statement string) (answer string) {
	t.Helper()
	db, err := sql.Open("ownerdb", path)
	testdb.Must(t, err)
	defer db.Close()
	testdb.Must(t, db.QueryRow(statement).Scan(&answer))
	return answer
}

// exits runs a command, wants an exit code, and returns all that it printed.
func exits(t *testing.T, code int, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		t.Fatalf("%v: %v, want exit code %d\n%s", cmd.Args, err, code, out)
	}
	return string(out)
}

// only runs a command of ownerdb with --json, and returns the one database in its report.
func only(t *testing.T, code int, cmd *exec.Cmd) cleanup.Database {
	t.Helper()
	cmd.Args = append(cmd.Args, "--json")
	var report cleanup.Report
	out := exits(t, code, cmd)
	if err := json.NewDecoder(strings.NewReader(out)).Decode(&report); err != nil || len(report.Databases) != 1 {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, out)
	}
	return report.Databases[0]
}

func lifetimeOf(t *testing.T, db string) string {
	t.Helper()
	return only(t, 0, ownerdb("status", db)).Lifetime.String()
}

func sweepAll(dir string) *exec.Cmd {
	return ownerdb("gc", dir, "--older-than", "0s", "--unmanaged", "--ignore-lifetimes")
}

func wantOwners(t *testing.T, db string, want ...*testproc.Child) []cleanup.Holder {
	t.Helper()
	d := only(t, 3*min(len(want), 1), ownerdb("check", db))
	for _, child := range want {
		if len(d.Owners) != len(want) || !slices.ContainsFunc(d.Owners, func(h cleanup.Holder) bool { return h.PID == child.PID() }) {
			t.Fatalf("owners %v, want %d with pid %d", d.Owners, len(want), child.PID())
		}
	}
	return d.Owners
}

func wantFiles(t *testing.T, dir, want string) {
	t.Helper()
	if got := testdb.Files(t, dir); !slices.Equal(got, strings.Fields(want)) {
		t.Fatalf("files %v, want [%s]", got, want)
	}
}

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Fatalf("no %q in:\n%s", want, got)
		}
	}
}

// each runs subtests side by side, beyond the limit on parallel tests, because they mostly wait.
func each(t *testing.T, names []string, test func(t *testing.T, name string)) {
	var all sync.WaitGroup
	for _, name := range names {
		all.Go(func() { t.Run(name, func(t *testing.T) { test(t, name) }) })
	}
	all.Wait()
}

// until waits for something that no process can announce.
func until(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened:", what)
		}
	}
}

var need = testproc.Need

// python returns a command that opens a database with C SQLite, runs SQL, says "ready" and stays.
func python(t *testing.T, db, script string) *exec.Cmd {
	need(t, "python3")
	return exec.Command("python3", "-c", `
import sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.executescript(sys.argv[2])
print("ready", flush=True)
for line in sys.stdin:
    print("ok", db.execute(line).fetchone()[0], flush=True)
`, db, script)
}

// lines calls f for each line that is written to it.
type lines struct {
	rest []byte
	f    func(string)
}

func (l *lines) Write(b []byte) (int, error) {
	l.rest = append(l.rest, b...)
	for {
		line, rest, whole := bytes.Cut(l.rest, []byte("\n"))
		if !whole {
			return len(b), nil
		}
		l.f(string(line))
		l.rest = rest
	}
}

func pid(child *testproc.Child) string { return fmt.Sprint("pid ", child.PID()) }
