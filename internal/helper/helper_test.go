package helper

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/sidecar"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/internal/test/testproc"
)

func TestMain(m *testing.M) {
	testproc.Main(m, map[string]func([]string) error{
		"helper": Main,
		"client": func([]string) error { testproc.Hold(); return nil },
	})
}

// startPair starts a process that stands for the client, and a helper for it whose pipes the test has.
func startPair(t *testing.T) (client, helper *testproc.Child) {
	client = testproc.Start(t, testproc.Command("client"))
	client.Expect("ready")
	return client, testproc.Start(t, testproc.Command("helper", fmt.Sprint(client.PID()), fmt.Sprint(os.Getpid()), "script"))
}

func send(helper *testproc.Child, r request) {
	line, _ := json.Marshal(r)
	helper.Send(string(line))
}

func TestClaimLastsAsLongAsTheClientAndNotThePipe(t *testing.T) {
	dir := testdb.Dir(t)
	client, helper := startPair(t)
	send(helper, request{ID: 1, Op: "own", Claim: 1, Path: []byte("a.db"), Dir: []byte(dir), Options: map[string]any{"lifetime": "ephemeral"}})
	helper.Expect(`{"id":1}`)
	exited := make(chan int)
	go func() { exited <- helper.Finish() }()
	testdb.Must(t, testdb.Write(filepath.Join(dir, "a.db")))
	report, err := cleanup.GC(t.Context(), []string{dir}, cleanup.GCOptions{States: true})
	testdb.Must(t, err)
	if owners := report.Databases[0].Owners; len(owners) != 1 || owners[0].PID != client.PID() || owners[0].Label != "script" {
		t.Fatalf("%+v", report.Databases)
	}

	client.Kill()
	if code := <-exited; code != 0 {
		t.Fatal("exit code", code)
	}
	_, err = cleanup.GC(t.Context(), []string{dir}, cleanup.GCOptions{})
	if files := testdb.Files(t, dir); err != nil || len(files) > 0 {
		t.Fatal(files, err)
	}
}

func TestReleaseGivesUpAClaimThatIsStillWaiting(t *testing.T) {
	dir := testdb.Dir(t)
	guard, err := cleanup.Fence(t.Context(), []string{dir}, cleanup.CheckOptions{})
	testdb.Must(t, err)
	defer guard.Release()
	_, helper := startPair(t)
	send(helper, request{ID: 1, Op: "own", Claim: 1, Path: []byte(filepath.Join(dir, "a.db")), Options: map[string]any{"wait": "1h"}})
	send(helper, request{ID: 2, Op: "release", Claim: 1})
	if answers := helper.Line() + helper.Line(); !strings.Contains(answers, `{"id":1,"error"`) || !strings.Contains(answers, `{"id":2}`) {
		t.Fatal(answers)
	}
	if code := helper.Finish(); code != 0 { // it holds nothing, so it leaves with its input
		t.Fatal("exit code", code)
	}
}

func TestClientThatIsNeverReadyIsStopped(t *testing.T) {
	client, helper := startPair(t)
	path := filepath.Join(testdb.Dir(t), "a.db")
	send(helper, request{ID: 1, Op: "own", Claim: 1, Path: []byte(path), Options: map[string]any{"ready_within": "1ms"}})
	if client.Rest(); client.Wait() == 0 || helper.Wait() != 0 {
		t.Fatal("the client must be ended, and the helper leave by itself")
	}
}

func TestRefusalsSayWhatToDo(t *testing.T) {
	path := []byte(filepath.Join(testdb.Dir(t), "a.db"))
	_, helper := startPair(t)
	for i, step := range []struct{ option, want string }{
		{"guest", "a guest needs a database that exists"},
		{"singleton", `{"id":2}`},
		{"singleton", "that is this process"},
	} {
		send(helper, request{ID: i + 1, Op: "own", Claim: i + 1, Path: path, Options: map[string]any{step.option: true}})
		if answer := helper.Line(); !strings.Contains(answer, step.want) {
			t.Errorf("no %q in %s", step.want, answer)
		}
	}
}

func TestLocate(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return dir + string(filepath.Separator) + name }
	uri := "file://localhost/" + strings.TrimPrefix(filepath.ToSlash(dir), "/")
	for name, want := range map[string]string{
		"a.db": in("a.db"), "link/../a.db": in("link/../a.db"), "a%20b?c": in("a%20b?c"), in("a.db"): in("a.db"),
		"file:a%20b.db?cache=shared#x": in("a b.db"), uri + "/a.db": filepath.ToSlash(in("a.db")),
		":memory:": "", "file::memory:": "", "file:a.db?mode=memory": "", "file:/a?vfs=memdb": "",
	} {
		if path, role, err := locate(name, dir); path != want || role != sidecar.RoleOwner || err != nil {
			t.Errorf("locate(%q) = %q, %v, %v; want %q", name, path, role, err, want)
		}
	}
	if _, role, _ := locate("file:a.db?mode=ro", dir); role != sidecar.RoleGuest {
		t.Error("a read-only URI gives the role", role)
	}
	for _, name := range []string{"", "file:", "file:%zz", "~/a.db"} {
		if _, _, err := locate(name, dir); refuse(err) == nil || refuse(err).Kind != "option" {
			t.Errorf("locate(%q): %v", name, err)
		}
	}
}
