package ownerdb_test

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	osexec "os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/internal/test/testproc"
	"github.com/ownerdb/ownerdb/ownerdb"
)

var parts = map[string]func([]string) error{"server": server, "client": client, "switcher": switcher}

func TestMain(m *testing.M) { testproc.Main(m, parts) }

// server is a singleton in the middle of a write, which stays alive after
// letting go. Its arguments are the database and how it is to let go.
func server(args []string) error {
	go time.Sleep(time.Hour) // or else Go may take a server that only waits for a deadlock
	o := ownerdb.Options{Label: "server", Singleton: true, TiedToParent: args[1] == "tied"}
	if args[1] == "handshake" {
		o.ReadyWithin = time.Second
	}
	db, err := ownerdb.Open(args[0], o)
	if err != nil {
		return err
	}
	tx, err := db.Begin()
	if err == nil {
		_, err = tx.Exec("INSERT INTO t VALUES ('uncommitted')")
	}
	if err != nil && db.Err() == nil {
		return err
	}
	fmt.Println("holding")
	<-db.Done()
	fmt.Println("done:", errorOf(db.Exec("SELECT 1")))
	testproc.Hold()
	return nil
}

// client starts a server, directly or behind a shell, and waits to be killed.
func client(args []string) error {
	cmd := testproc.Command("server", args[0], "tied")
	if args[1] == "wrapped" {
		shell := osexec.Command("sh", append([]string{"-c", `"$0" "$@"; exit $?`}, cmd.Args...)...)
		shell.Env = cmd.Env
		cmd = shell
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}

func newTable(t *testing.T) (path string) {
	path = tempPath(t)
	db := single(t, path)
	exec(t, db, "CREATE TABLE t(a)")
	check(t, db.Close())
	return path
}

// expectTakeover checks that the next server starts while the last one lives.
func expectTakeover(t *testing.T, old *testproc.Child, path string, reason error) {
	t.Helper()
	old.Expect("done: " + reason.Error())
	next := open(t, path+"?_timeout=0", ownerdb.Options{Singleton: true})
	expect(t, next, "next", "INSERT INTO t VALUES ('next'); SELECT a FROM t")
	old.Expect("ready")
}

func TestFailedHandshakeLetsTheNextServerStart(t *testing.T) {
	t.Parallel()
	path := newTable(t)
	old := testproc.Start(t, testproc.Command("server", path, "handshake"))
	old.Expect("holding")
	expectTakeover(t, old, path, ownerdb.ErrNotReady)
	if code := old.Finish(); code != 0 {
		t.Errorf("the old server exited with %d", code)
	}
}

func TestTiedServerLetsGoWhenItsClientDies(t *testing.T) {
	for _, how := range []string{"direct", "wrapped"} {
		t.Run(how, func(t *testing.T) {
			if how == "wrapped" && runtime.GOOS == "windows" {
				t.Skip("needs sh")
			}
			t.Parallel()
			path := newTable(t)
			client := testproc.Start(t, testproc.Command("client", path, how))
			client.Expect("holding")
			expectHeld(t, path, true)
			client.Kill()
			expectTakeover(t, client, path, ownerdb.ErrParentGone)
		})
	}
}

func TestSingletonErrorNamesAnotherProcess(t *testing.T) {
	path := newTable(t)
	first := testproc.Start(t, testproc.Command("server", path, "never"))
	first.Expect("holding")
	err := errorOf(ownerdb.Open(path, ownerdb.Options{Singleton: true}))
	if e, ok := errors.AsType[*ownerdb.SingletonError](err); !ok || e.Holder.PID != first.PID() || e.Holder.Label != "server" {
		t.Errorf("got %v", err)
	}
	first.Kill()
	expect(t, open(t, path, ownerdb.Options{Singleton: true}), "", "SELECT a FROM t")
}

// switcher switches each database named on its input to WAL, by a key or by a
// statement.
func switcher(args []string) error {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		db, err := ownerdb.Open(lines.Text()+"?_sync=off&"+args[0], ownerdb.Options{})
		if err != nil {
			return err
		}
		fmt.Println(dump(db.Query(args[1])))
		if err := db.Close(); err != nil {
			return err
		}
	}
	return nil
}

func TestProcessesSwitchANewFileToWALTogether(t *testing.T) {
	var children []*testproc.Child
	for _, args := range [][]string{
		{"_journal=wal", "PRAGMA journal_mode"}, {"_pragma=journal_mode(wal)", "PRAGMA journal_mode"}, {"", "PRAGMA journal_mode=wal"},
	} {
		children = append(children, testproc.Start(t, testproc.Command("switcher", args...)))
	}
	dir := t.TempDir()
	for i := range 30 {
		for _, child := range children {
			child.Send(fmt.Sprint(dir, "/", i, ".db"))
		}
		for _, child := range children {
			child.Expect("wal")
		}
	}
	for _, child := range children {
		child.Finish()
	}
}

// TestSwitchToWALOutwaitsAWriter forces the order in which SQLite answers BUSY
// without calling its busy handler: the switch has a read lock, and another
// connection has the write lock.
func TestSwitchToWALOutwaitsAWriter(t *testing.T) {
	path := newTable(t)
	writer := must(single(t, path+"?_txlock=immediate").Begin())
	attempts := 0
	db := open(t, path+"?_timeout=600000", ownerdb.Options{OnConnect: func(c *sqlite3.Conn) error {
		return c.Trace(sqlite3.TRACE_PROFILE, func(_ sqlite3.TraceEvent, s, _ any) error {
			if s.(*sqlite3.Stmt).SQL() == "PRAGMA journal_mode=wal" {
				if attempts++; attempts == 1 {
					return writer.Rollback()
				}
			}
			return nil
		})
	}})
	expect(t, db, "wal", "PRAGMA journal_mode=wal")
	if attempts != 2 {
		t.Errorf("%d attempts", attempts)
	}
}
