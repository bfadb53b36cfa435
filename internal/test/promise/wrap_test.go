//go:build unix

package promise

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/claim"
	"github.com/ownerdb/ownerdb/internal/proc"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/internal/test/testproc"
)

func wrapped(script string, args ...string) *exec.Cmd {
	return ownerdb(append(args, "--", "sh", "-c", script)...)
}

// announce is a script's way to say who it is, and identify the test's way to hear it.
const announce = `echo pid $$; `

func identify(t *testing.T, child *testproc.Child) proc.ID {
	t.Helper()
	n, _ := strconv.Atoi(child.Expect("pid"))
	info, err := proc.Lookup(n)
	testdb.Must(t, err)
	t.Cleanup(func() {
		if p, err := info.Find(); err == nil {
			_ = p.Kill()
		}
	})
	return info.ID
}

func awaitOwner(t *testing.T, db string, match func(cleanup.Holder) bool) {
	t.Helper()
	until(t, "the expected owner shows", func() bool {
		d, _ := cleanup.Describe(t.Context(), db, cleanup.Options{})
		return slices.ContainsFunc(d.Owners, match)
	})
}

func TestFenceOutlastsItsWrapperAndItsFiles(t *testing.T) {
	t.Parallel()
	parent, backup := newDB(t)
	dir := filepath.Join(parent, "app")
	db := filepath.Join(dir, "a.db")
	testdb.Must(t, os.Mkdir(dir, 0o755))
	closed(t, db)
	closed(t, backup)
	cmd := wrapped(`echo ready; read -r _ <&3; rm -rf app; mkdir app; cp a.db app; echo ready; read -r _ <&3`, "fence", dir)
	orders, order, err := os.Pipe()
	testdb.Must(t, err)
	defer order.Close()
	defer orders.Close()
	cmd.Dir, cmd.ExtraFiles = parent, []*os.File{orders}
	wrapper := testproc.Start(t, hooked(cmd, "OWNERDB_PAUSE=guard.started"))
	wantText(t, wrapper.Line()+wrapper.Line(), "ready", "paused")
	wrapper.Kill()
	wantText(t, exits(t, 1, owner(db+"?_owner_wait=0")), "fenced by ownerdb fence")

	fmt.Fprintln(order)
	wrapper.Expect("ready")
	for _, path := range []string{db, filepath.Join(dir, "new.db")} {
		wantText(t, exits(t, 1, owner(path+"?_owner_wait=0")), "fenced by ownerdb fence")
	}
	wantFiles(t, dir, "a.db")
	fmt.Fprintln(order)
	closed(t, db+"?_owner_wait=1m")
}

func TestOpenerThatPassedNoBarIsFoundByTheFence(t *testing.T) {
	t.Parallel()
	dir, db := newDB(t)
	opener := pause(t, "claim.opened", owner(db+"?_owner_wait=0"))
	start(t, wrapped(`rm -f "`+db+`"*; echo ready; read -r _`, "fence", dir))
	opener.Send("")
	wantText(t, opener.Line(), "fenced")
	wantFiles(t, dir, "")
}

func TestKillOrphansSparesTheHealthy(t *testing.T) {
	dir, db := newDB(t)
	healthy := start(t, owner(db+"?_owner=sibling"))
	stuck := testproc.Start(t, wrapped(announce+`read -r _`, "run", db, "--ready-within", "2s", "--label", "stuck"))
	command := identify(t, stuck)
	awaitOwner(t, db, func(h cleanup.Holder) bool { return h.PID == command.PID })
	killHelper(t, db, command.PID) // or else it would stop the command
	testdb.Must(t, syscall.Kill(command.PID, syscall.SIGSTOP))
	awaitOwner(t, db, func(h cleanup.Holder) bool { return h.Status == cleanup.Orphaned })

	wantText(t, exits(t, 2, ownerdb("kill", dir, "--orphans")), "stuck", "--yes")
	wantText(t, exits(t, 0, ownerdb("kill", dir, "--orphans", "-n")), "would-signal")
	wantText(t, exits(t, 0, ownerdb("kill", dir, "--orphans", "-y", "--grace", "100ms")), "killed", pid(stuck))
	wantOwners(t, db, healthy)
	wantText(t, exits(t, 0, ownerdb("kill", dir, "--orphans", "-y")), "No orphans")
	ask(healthy, "drain")

	other := start(t, python(t, db, ""))
	wantText(t, exits(t, 0, ownerdb("kill", db, "-y")), "terminated", pid(healthy), pid(other), "1 free")
}

func TestForgedStampGetsNobodySignalled(t *testing.T) {
	dir, db := newDB(t)
	holder := start(t, owner(db))
	_, otherDB := newDB(t)
	innocent := start(t, owner(otherDB))
	victim, err := proc.Lookup(innocent.PID())
	testdb.Must(t, err)
	testdb.Must(t, testdb.Edit(db, 2, func(b []byte) {
		binary.LittleEndian.PutUint32(b[4:], uint32(victim.PID))
		binary.LittleEndian.PutUint64(b[8:], victim.Start)
		binary.LittleEndian.PutUint64(b[88:], 1)
	}))
	wantText(t, exits(t, 3, ownerdb("kill", dir, "--orphans", "-y")), "unreachable")
	ask(holder, "drain")
	exits(t, 0, ownerdb("kill", dir, "-y")) // ends the real holder
	ask(innocent, "drain")
}

func TestKillSparesWhoLetGoMeanwhileAndItself(t *testing.T) {
	_, db := newDB(t)
	holder := start(t, owner(db))
	ours, err := testdb.Claim(db, "none", claim.Request{})
	testdb.Must(t, err)
	defer ours.Release()
	report, err := cleanup.Kill(t.Context(), []string{db}, cleanup.KillOptions{Confirm: func([]cleanup.Process) bool {
		ask(holder, "close")
		return true
	}})
	testdb.Must(t, err)
	if p := report.Processes; len(p) != 2 || p[0].Outcome != cleanup.Unreachable || p[1].Outcome != cleanup.Spared || holder.Finish() != 0 {
		t.Fatalf("%+v", p)
	}
}

func TestKeepThatRunsOutOfDescriptorsSaysSo(t *testing.T) {
	dir := testdb.Dir(t)
	const n = 60
	for i := range n {
		testdb.Must(t, testdb.Make(filepath.Join(dir, fmt.Sprint(i%6), fmt.Sprint(i, ".db")), "ephemeral"))
	}
	for try := range 16 {
		exits(t, 0, ownerdb("lifetime", dir, "ephemeral"))
		script := fmt.Sprintf(`ulimit -n %d; exec "$@"`, 10+try/2)
		err := exec.Command("sh", append([]string{"-c", script, "sh"}, ownerdb("lifetime", dir, "keep").Args...)...).Run()
		if kept := strings.Count(exits(t, 0, ownerdb("lifetime", dir)), "keep "); err == nil && kept != n {
			t.Fatalf("%s: it reported success, and %d of %d are kept", script, kept, n)
		}
	}
}

func TestDescriptorLimit(t *testing.T) {
	dir := testdb.Dir(t)
	const deep = 100
	n := deep + int(sized(500, 100_000))
	for i := range n {
		testdb.Must(t, testdb.Make(filepath.Join(dir, strings.Repeat("d/", max(deep-i, 0)), fmt.Sprint(i, ".db")), "ephemeral"))
	}
	limited := func(args ...string) *exec.Cmd {
		return exec.Command("sh", append([]string{"-c", `ulimit -n 64; exec "$@"`, "sh"}, ownerdb(args...).Args...)...)
	}
	wantText(t, exits(t, 1, limited("uninstall", "-y", dir)), fmt.Sprint(n, " databases"), "ulimit -n")
	if listed := strings.Count(exits(t, 0, limited("check", dir, "--json")), `"path"`); listed != n {
		t.Fatal(listed, "databases were checked")
	}
	exits(t, 0, limited("gc", dir))
	wantFiles(t, dir, "")
}
