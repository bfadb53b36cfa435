package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/ncruces/go-sqlite3"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/internal/test/testproc"
)

type scripts struct{ *testing.M }

func (s scripts) Run() int {
	testscript.Main(s.M, map[string]func(){"ownerdb": main})
	return 0 // not reached
}

func TestMain(m *testing.M) { testproc.Main(scripts{m}, testdb.Parts) }

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "../../testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Values["t"], env.Values["children"] = env.T(), map[string]*testproc.Child{}
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"mkdb": mkdb, "sql": execute, "age": age, "start": start, "end": end, "exits": exits},
	})
}

// path reads Go escapes, so that a script can name a file with control characters.
func path(ts *testscript.TestScript, name string) string {
	name, err := strconv.Unquote(`"` + name + `"`)
	ts.Check(err)
	work, err := filepath.EvalSymlinks(ts.MkAbs("."))
	ts.Check(err)
	return filepath.Join(work, name)
}

// mkdb PATH LIFETIME|unmanaged|newer AGE makes a closed database.
func mkdb(ts *testscript.TestScript, _ bool, args []string) {
	db := path(ts, args[0])
	age, err := cleanup.ParseDuration(args[2])
	ts.Check(errors.Join(err, testdb.Write(db)))
	switch args[1] {
	case "unmanaged":
	case "newer":
		ts.Check(testdb.Make(db, "ephemeral"))
		ts.Check(testdb.Edit(db, 0, func(b []byte) { b[8]++ }))
	default:
		ts.Check(testdb.Make(db, args[1]))
	}
	ts.Check(testdb.Age(db, age))
}

// sql PATH STATEMENTS writes to a real database, as a program without ownerdb does.
func execute(ts *testscript.TestScript, _ bool, args []string) {
	db := path(ts, args[0])
	ts.Check(os.MkdirAll(filepath.Dir(db), 0o755))
	conn, err := sqlite3.Open(db)
	ts.Check(err)
	ts.Check(errors.Join(conn.Exec(args[1]), conn.Close()))
}

// age PATH AGE makes a database look idle for that long.
func age(ts *testscript.TestScript, _ bool, args []string) {
	idle, err := cleanup.ParseDuration(args[1])
	ts.Check(errors.Join(err, testdb.Age(path(ts, args[0]), idle)))
}

func children(ts *testscript.TestScript) map[string]*testproc.Child {
	return ts.Value("children").(map[string]*testproc.Child)
}

// start NAME PART PATH ARG... starts a holder, and puts its pid in $NAME.
func start(ts *testscript.TestScript, _ bool, args []string) {
	child := testdb.Start(ts.Value("t").(testing.TB), args[1], append([]string{path(ts, args[2])}, args[3:]...)...)
	ts.Defer(child.Kill)
	children(ts)[args[0]] = child
	ts.Setenv(args[0], strconv.Itoa(child.PID()))
}

// end NAME kills a holder.
func end(ts *testscript.TestScript, _ bool, args []string) { children(ts)[args[0]].Kill() }

// exits CODE ARG... runs ownerdb and wants that exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err, code := ts.Exec("ownerdb", args[1:]...), 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}
