package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/proc"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/internal/test/testproc"
)

// A client is a process with an MCP client. It takes orders as JSON lists, one to a line, and answers "ok" or
// "failed". The orders are "connect" with a command line, "note", which calls the server's tool, and "close".
type client struct {
	*testproc.Child
	t *testing.T
	s setup
}

func (s setup) start(t *testing.T) client {
	cmd := s.client()
	cmd.Dir = s.dir
	return client{testproc.Start(t, cmd), t, s}
}

func (c client) order(want string, words ...string) {
	c.t.Helper()
	line, _ := json.Marshal(words)
	c.Send(string(line))
	c.Expect(want)
}

func (c client) connect(want string, args ...string) {
	c.t.Helper()
	c.order(want, slices.Concat([]string{"connect"}, c.s.server, args)...)
}

// session starts a client and its server, writes a note, and returns the server's process as status names it.
func (s setup) session(t *testing.T, data, name string) (client, proc.ID) {
	t.Helper()
	c := s.start(t)
	c.connect("ok", name)
	c.order("ok note 1", "note")
	d, err := cleanup.Describe(t.Context(), filepath.Join(data, name+".db"), cleanup.Options{})
	if err != nil || len(d.Owners) != 1 || d.Owners[0].Label != "notes" || !strings.Contains(strings.ToLower(filepath.Base(d.Owners[0].Program)), s.program) {
		t.Fatalf("%+v, %v", d, err)
	}
	info, err := proc.Lookup(d.Owners[0].PID)
	testdb.Must(t, err)
	t.Cleanup(func() { kill(t, info.ID) })
	return c, info.ID
}

func kill(t *testing.T, server proc.ID) {
	if p, err := server.Find(); err == nil {
		_ = p.Kill()
		_ = p.Release()
	}
	awaitEnd(t, server)
}

func awaitEnd(t *testing.T, server proc.ID) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !server.Gone(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the server lives on")
		}
	}
}

type setups map[string]func(t *testing.T, data string) setup

var languages = setups{"Node": nodeSetup, "Python": pythonSetup, "Go": goSetup}

func (all setups) each(t *testing.T, test func(t *testing.T, s setup, data string)) {
	t.Parallel()
	for name, build := range all {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			data := filepath.Join(testdb.Dir(t), "myapp")
			test(t, build(t, data), data)
		})
	}
}

func TestSweepRemovesDeadSessionsAndSparesAnIdleOne(t *testing.T) {
	languages.each(t, func(t *testing.T, s setup, data string) {
		idle, _ := s.session(t, data, "idle")
		_, killed := s.session(t, data, "killed")
		closing, closed := s.session(t, data, "closed")
		kill(t, killed)
		closing.order("ok", "close")
		awaitEnd(t, closed)
		yearAgo := time.Now().AddDate(-1, 0, 0)
		for _, suffix := range []string{"", "-wal", "-shm", "-owner"} {
			testdb.Must(t, os.Chtimes(filepath.Join(data, "idle.db"+suffix), yearAgo, yearAgo))
		}

		s.session(t, data, "new")
		const want = "idle.db idle.db-owner idle.db-shm idle.db-wal new.db new.db-owner new.db-shm new.db-wal"
		if files := strings.Join(testdb.Files(t, data), " "); files != want {
			t.Fatal(files)
		}
		idle.order("ok note 2", "note")
	})
}

func TestUninstallSeesEveryWriterAndNoKilledOne(t *testing.T) {
	languages.each(t, func(t *testing.T, s setup, data string) {
		uninstall := func(code int) string {
			return exits(t, code, command(s.dir, slices.Concat(s.ownerdb, []string{"uninstall", data, "--yes"})...))
		}
		_, first := s.session(t, data, "first")
		writer, second := s.session(t, data, "second")
		wantText(t, uninstall(3), fmt.Sprint("pid ", first.PID), fmt.Sprint("pid ", second.PID))
		kill(t, first)
		if said := uninstall(3); strings.Contains(said, "first.db") || !strings.Contains(said, fmt.Sprint("pid ", second.PID)) {
			t.Fatal(said)
		}
		writer.order("ok note 2", "note")
		kill(t, second)
		uninstall(0)
		if _, err := os.Stat(data); !os.IsNotExist(err) {
			t.Fatal("the folder stays:", err)
		}
	})
}

func TestReconnectAfterAFailedHandshake(t *testing.T) {
	setups{"Node": nodeSetup, "Python": pythonSetup, "Go": goSetup, "run": runSetup}.each(t, func(t *testing.T, s setup, _ string) {
		c := s.start(t)
		c.connect("failed", "notes", "stuck")
		text, err := os.ReadFile(filepath.Join(s.dir, "stuck"))
		testdb.Must(t, err)
		pid, _ := strconv.Atoi(string(text))
		stuck, err := proc.Lookup(pid)
		if err == nil {
			t.Cleanup(func() { kill(t, stuck.ID) })
		}

		c.connect("ok", "notes") // at once: the client for Node has not ended the old server yet
		c.order("ok note 1", "note")
		if !(proc.ID{PID: pid, Start: stuck.Start}).Gone() {
			t.Fatal("the stuck server lives on")
		}
		s.start(t).connect("failed", "notes") // but a healthy server keeps its place
		c.order("ok note 2", "note")
		c.order("ok", "close")
	})
}
