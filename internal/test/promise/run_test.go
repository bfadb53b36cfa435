//go:build unix

package promise

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/inuse"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/proc"
	"github.com/ownerdb/ownerdb/internal/sidecar"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/internal/test/testproc"
)

func TestRunPassesEverythingThrough(t *testing.T) {
	_, db := newDB(t)
	cmd := wrapped(`trap 'exit 42' USR1; echo to-stderr >&2; echo extra >&3; read -r line; echo "got $line"; while :; do sleep 0.01; done`, "run", db)
	var stderr strings.Builder
	extra, err := os.Create(filepath.Join(t.TempDir(), "fd3"))
	testdb.Must(t, err)
	defer extra.Close()
	cmd.Stderr, cmd.ExtraFiles = &stderr, []*os.File{extra}
	server := testproc.Start(t, cmd)
	server.Send("a request")
	server.Expect("got a request")
	testdb.Must(t, server.Cmd.Process.Signal(syscall.SIGUSR1))
	code := server.Wait()
	if third, _ := os.ReadFile(extra.Name()); code != 42 || stderr.String() != "to-stderr\n" || string(third) != "extra\n" {
		t.Fatalf("code %d, stderr %q, descriptor 3 %q", code, stderr.String(), third)
	}
	wantText(t, exits(t, 0, exec.Command("sh", "-c", `"$0" run "$1" -- sh -c 'kill -9 $$'; echo code $?`, ownerdb().Path, db)), "code 137")
}

func TestRunIsItsCommand(t *testing.T) {
	_, db := newDB(t)
	script := `trap '' TERM; trap 'echo caught' INT VTALRM; ` + announce + `while :; do sleep 0.01; done`
	server := testproc.Start(t, wrapped(script, "run", db, "--singleton"))
	if id := identify(t, server); id.PID != server.PID() {
		t.Fatalf("the command has pid %d, and run had %d", id.PID, server.PID())
	}
	if holder := wantOwners(t, db, server)[0]; !strings.HasSuffix(holder.Program, "sh") || !strings.HasPrefix(holder.Label, "sh #") {
		t.Fatalf("%+v", holder)
	}
	for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGVTALRM} {
		testdb.Must(t, server.Cmd.Process.Signal(signal))
		server.Expect("caught")
	}
	server.Kill()
	if rest := server.Rest(); rest != "" {
		t.Fatal("a signal came twice:", rest)
	}
	exits(t, 0, wrapped(`:`, "run", db, "--singleton"))
}

func TestRunInATerminalGetsEachInterruptOnce(t *testing.T) {
	need(t, "python3")
	_, db := newDB(t)
	const terminal = `
import os, pty, signal, sys
pid, terminal = pty.fork()
if pid == 0: os.execv(sys.argv[1], sys.argv[1:])
signal.alarm(100)
screen = b""
def await_(word, times):
    global screen
    while screen.count(word) < times: screen += os.read(terminal, 100)
await_(b"ready", 1)
if "fence" in sys.argv: os.write(terminal, b"\x03")
else: os.kill(pid, signal.SIGINT)
await_(b"caught", 1)
os.write(terminal, b"\x03"); await_(b"caught", 2)
os.kill(pid, signal.SIGTERM); await_(b"bye", 1)
print("interrupts:", screen.count(b"caught"))`
	testdb.Must(t, testdb.Write(db))
	for _, verb := range []string{"run", "fence"} {
		command := wrapped(`trap 'echo caught' INT; trap 'echo bye; exit' TERM; echo ready; while :; do sleep 0.01; done`, verb, db)
		wantText(t, exits(t, 0, exec.Command("python3", append([]string{"-c", terminal}, command.Args...)...)), "interrupts: 2")
	}
}

func TestRunGivesItsCommandNoChildToWaitFor(t *testing.T) {
	need(t, "python3")
	_, db := newDB(t)
	wantText(t, exits(t, 1, ownerdb("run", db, "--", "python3", "-c", "import os; os.waitpid(-1, os.WNOHANG)")), "ChildProcessError")
}

func TestRunTakesItsLifetimeBackIfTheCommandCannotStart(t *testing.T) {
	dir, db := newDB(t)
	testdb.Must(t, testdb.Write(db))
	noProgram := filepath.Join(t.TempDir(), "text")
	testdb.Must(t, os.WriteFile(noProgram, []byte("text"), 0o755))
	wantText(t, exits(t, 1, ownerdb("run", db, "--lifetime", "ephemeral", "--", noProgram)), "exec format error")
	wantFiles(t, dir, "a.db")
}

func TestRunKeepsItsLifetimeForACommandOnTheDriver(t *testing.T) {
	_, db := newDB(t)
	exits(t, 0, ownerdb(append([]string{"run", db, "--lifetime", "14d", "--"}, owner(db).Args...)...))
	if d := only(t, 0, ownerdb("check", db)); d.Lifetime.String() != "14d" {
		t.Fatalf("%+v", d)
	}
}

// helperOf returns the helper process that holds a command's claim.
func helperOf(t *testing.T, db string, command int) *os.Process {
	t.Helper()
	info, err := osfile.Anywhere.Stat(db + sidecar.Suffix)
	testdb.Must(t, err)
	holders, err := inuse.Scan(t.Context(), inuse.Files{info.ID: db + sidecar.Suffix})
	testdb.Must(t, err)
	for _, pid := range holders[info.ID] {
		if proc.HelpedBy(pid) == command {
			helper, err := os.FindProcess(pid)
			testdb.Must(t, err)
			return helper
		}
	}
	t.Fatal("no helper among", holders)
	return nil
}

// killHelper kills the helper process that holds a command's claim.
func killHelper(t *testing.T, db string, command int) {
	t.Helper()
	helper := helperOf(t, db, command)
	testdb.Must(t, helper.Kill())
	proc.ID{PID: helper.Pid}.Wait()
}

func TestRunsHelperOutlastsEverySignalThatAsks(t *testing.T) {
	dir, db := newDB(t)
	server := start(t, wrapped(`echo ready; read -r _; : >"`+db+`"`, "run", db, "--lifetime", "ephemeral"))
	for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		testdb.Must(t, helperOf(t, db, server.PID()).Signal(signal))
	}
	server.Finish()
	exits(t, 0, ownerdb("gc", dir)) // only the helper's last look gives the new file its lifetime
	wantFiles(t, dir, "")
}

func TestSingletonWaitsForOneThatIsNotServing(t *testing.T) {
	t.Parallel()
	_, db := newDB(t)
	stuck := start(t, wrapped(`trap '' TERM; echo ready; read -r _`, "run", db, "--singleton", "--ready-within", "1s"))
	exits(t, 0, wrapped(`:`, "run", db, "--singleton"))
	if code := stuck.Wait(); code != -1 {
		t.Fatal("exit code", code)
	}
}

func TestRunOutlastsItsHelper(t *testing.T) {
	dir, db := newDB(t)
	wrapper := testproc.Start(t, wrapped(`exec 3>/dev/null 4>/dev/null 5>/dev/null; `+announce+`read -r _`, "run", db, "--singleton", "--label", "job"))
	server := identify(t, wrapper)
	awaitOwner(t, db, func(h cleanup.Holder) bool { return h.PID == server.PID })
	killHelper(t, db, server.PID)
	testdb.Must(t, testdb.Write(db))
	if d := only(t, 0, sweepAll(dir)); len(d.Owners) != 1 || d.Owners[0].PID != server.PID {
		t.Fatalf("%+v", d)
	}
	wantText(t, exits(t, 1, owner(db+"?_owner_singleton=1")), fmt.Sprint("job (pid ", server.PID))
	wrapper.Finish()
	exits(t, 0, ownerdb("check", db, "--wait", "1m"))
}

func TestRunGivesItsLifetimeToTheDatabaseThatAppears(t *testing.T) {
	need(t, "sqlite3")
	dir, db := newDB(t)
	exits(t, 0, ownerdb("run", db, "--lifetime", "ephemeral", "--", "sqlite3", db, "CREATE TABLE t(x)"))
	exits(t, 0, ownerdb("gc", dir))
	wantFiles(t, dir, "")
}

func TestRunReleasesDespiteADaemonItsCommandLeft(t *testing.T) {
	_, db := newDB(t)
	closed(t, db)

	for _, args := range [][]string{{"run", db}, {"fence", filepath.Dir(db)}} {
		wrapper := testproc.Start(t, wrapped(`exec 3<&0; cat <&3 >/dev/null &`, args...))
		wrapper.Wait()
		wantOwners(t, db)
		closed(t, db+"?_owner_wait=0")
	}
}

func TestRunStopsACommandThatIsNeverReady(t *testing.T) {
	_, db := newDB(t)
	var stderr strings.Builder
	cmd := wrapped(`sh -c '`+announce+`exec sleep 600'; :`, "run", db, "--singleton", "--ready-within", "2s")
	cmd.Stderr = &stderr
	stuck := testproc.Start(t, cmd)
	grandchild := identify(t, stuck)
	if code := stuck.Wait(); code != -1 || !grandchild.Gone() {
		t.Fatalf("code %d; grandchild gone: %v", code, grandchild.Gone())
	}
	wantText(t, stderr.String(), "never reported readiness")

	next := start(t, wrapped(`echo ready; read -r _; : >"$OWNERDB_READY_FILE"; read -r _`, "run", db, "--singleton", "--ready-within", "1h"))
	awaitOwner(t, db, func(h cleanup.Holder) bool { return h.Status == cleanup.Starting })
	next.Send("")
	awaitOwner(t, db, func(h cleanup.Holder) bool { return h.Status == cleanup.Ready })
}

// behindWrapper returns a client that starts args behind a shell, as npx does, and stays.
func behindWrapper(t *testing.T, args ...string) *exec.Cmd {
	script := filepath.Join(t.TempDir(), "client")
	testdb.Must(t, os.WriteFile(script, []byte(`sh -c '"$@"; :' wrapper "$@" </dev/null &`+"\nread -r _\n"), 0o644))
	return exec.Command("sh", append([]string{script}, args...)...)
}

func TestRunStopsWhenTheClientBehindAWrapperDies(t *testing.T) {
	_, db := newDB(t)
	cmd := behindWrapper(t, wrapped(announce+`exec sleep 600`, "run", db, "--tied-to-parent").Args...)
	cmd.Stderr, _ = os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	client := testproc.Start(t, cmd)
	server := identify(t, client)
	client.Kill()
	exits(t, 0, ownerdb("check", filepath.Dir(db), "--wait", "1m"))
	if !server.Gone() {
		t.Fatal("the command lives on")
	}
}

func TestRunStopsWhenTheClientBehindNpxDies(t *testing.T) {
	need(t, "npx")
	dir, db := newDB(t)
	cmd := behindWrapper(t, "npx", "--offline", "-c", `"$OWNERDB" run "$DB" --tied-to-parent -- sh -c '`+announce+`exec sleep 600' 2>/dev/null`)
	cmd.Env = append(os.Environ(), "OWNERDB="+ownerdb().Path, "DB="+db, "npm_config_update_notifier=false", "npm_config_cache="+t.TempDir())
	cmd.Dir = t.TempDir()
	client := testproc.Start(t, cmd)
	server := identify(t, client)
	client.Kill()
	if exits(t, 0, ownerdb("check", dir, "--wait", "1m")); !server.Gone() {
		t.Fatal("the command lives on")
	}
}
