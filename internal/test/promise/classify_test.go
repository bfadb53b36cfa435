//go:build unix

package promise

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/internal/test/testproc"
)

// These tests are about files that are not what their names say.

// holder starts a program without ownerdb that has the file open, and creates it if need be.
func holder(t *testing.T, path string) *testproc.Child {
	return start(t, exec.Command("sh", "-c", `exec 3>>"$0"; echo ready; read -r _`, path))
}

func TestScriptIsNeverCollected(t *testing.T) {
	for _, name := range []string{"server.py", "notes.db"} {
		for _, size := range []int{20, 4096} {
			dir := testdb.Dir(t)
			path := filepath.Join(dir, name)
			testdb.Must(t, os.WriteFile(path, []byte(strings.Repeat("#!", size/2)), 0o644))
			wantText(t, exits(t, 1, ownerdb("run", path, "--lifetime", "ephemeral", "--", "true")), "is no database")
			wantText(t, exits(t, 1, ownerdb("lifetime", path, "ephemeral")), "is no database")
			wantFiles(t, dir, name)

			// Nor when it is the command that puts it there.
			exits(t, 0, ownerdb("run", path+"2", "--lifetime", "ephemeral", "--", "cp", path, path+"2"))
			exits(t, 0, sweepAll(dir))
			wantFiles(t, dir, fmt.Sprintf("%s %[1]s2 %[1]s2-owner", name))
		}
	}
}

func TestEncryptedDatabaseCanBeOwnedAndCollected(t *testing.T) {
	dir, db := newDB(t)
	testdb.Must(t, testdb.WriteNoise(db))
	exits(t, 0, ownerdb("run", db, "--lifetime", "ephemeral", "--", "true"))
	exits(t, 0, ownerdb("gc", dir))
	wantFiles(t, dir, "")
}

func TestOpenFileWithACompanionsNameIsKept(t *testing.T) {
	each(t, []string{"-journal", "-wal", "-shm"}, func(t *testing.T, suffix string) {
		dir := testdb.Dir(t)
		db := filepath.Join(dir, "travel")
		closed(t, db+ephemeral)
		other := holder(t, db+suffix)
		exits(t, 0, ownerdb("gc", dir))
		if _, err := os.Stat(db + suffix); err != nil {
			t.Fatal(err)
		}
		wantOwners(t, dir, other)
	})
}

func TestDiaryIsNoJournal(t *testing.T) {
	dir := testdb.Dir(t)
	db := filepath.Join(dir, "travel")
	closed(t, db+ephemeral)
	testdb.Must(t, os.WriteFile(db+"-journal", []byte("Day 1: rain."), 0o644))
	testdb.Must(t, testdb.WriteNoise(db+"-wal"))
	testdb.Must(t, os.WriteFile(db+"-shm", []byte("{}"), 0o644))
	exits(t, 0, ownerdb("uninstall", "-y", db))
	wantFiles(t, dir, "travel-journal travel-shm travel-wal")
}

func TestDatabaseWithASidecarsNameIsOnlyTakenWhenMeant(t *testing.T) {
	dir := testdb.Dir(t)
	car := filepath.Join(dir, "car")
	closed(t, car+"-owner"+ephemeral)
	exits(t, 0, ownerdb("gc", dir, "--exclude", "car-owner"))
	closed(t, car)
	exits(t, 0, ownerdb("gc", car))
	wantFiles(t, dir, "car car-owner car-owner-owner")
}

func TestOpenEncryptedDatabaseIsInUse(t *testing.T) {
	dir := testdb.Dir(t)
	vault := filepath.Join(dir, "vault")
	testdb.Must(t, testdb.WriteNoise(vault))
	testdb.Must(t, os.WriteFile(filepath.Join(dir, "log"), []byte(strings.Repeat("log\n", 1024)), 0o644))
	holder(t, filepath.Join(dir, "log"))
	shell := holder(t, vault)
	wantOwners(t, dir, shell)
	exits(t, 3, ownerdb("fence", dir, "--", "rm", "-rf", dir))
	shell.Kill()
	exits(t, 0, sweepAll(dir))
	wantFiles(t, dir, "log vault")
}

func TestUninstallOfANamedFileRemovesItOrFails(t *testing.T) {
	dir := testdb.Dir(t)
	named, key := filepath.Join(dir, "named.db"), filepath.Join(dir, "key")
	testdb.Must(t, testdb.WriteNoise(named))
	testdb.Must(t, testdb.WriteNoise(key))
	exits(t, 0, ownerdb("uninstall", "-y", dir))
	wantFiles(t, dir, "key named.db")
	exits(t, 0, ownerdb("uninstall", "-y", named))
	wantText(t, exits(t, 1, ownerdb("uninstall", "-y", key)), "key was not removed")
	wantFiles(t, dir, "key")
}

func TestUninstallTakesWhatADeletedDatabaseLeft(t *testing.T) {
	for _, named := range []bool{true, false} {
		dir, db := newDB(t)
		testdb.Must(t, os.WriteFile(filepath.Join(dir, "notes"), nil, 0o644))
		crashed(t, db+"?_owner_lifetime=keep")
		testdb.Must(t, os.Remove(db))
		exits(t, 0, ownerdb("uninstall", "-y", map[bool]string{true: db, false: dir}[named]))
		wantFiles(t, dir, "notes")
	}
}

func TestOpenDatabaseWithACompanionsNameIsListed(t *testing.T) {
	each(t, []string{"-wal", "-shm", "-journal"}, func(t *testing.T, suffix string) {
		dir := testdb.Dir(t)
		x := filepath.Join(dir, "x")
		closed(t, x)
		closed(t, x+suffix+"?_owner_guest=1")
		other := holder(t, x+suffix)
		wantText(t, exits(t, 3, ownerdb("check", dir)), x+suffix, pid(other), "2 databases: 1 in use, 1 free")
	})
}

func TestOverlappingPathsAreJudgedOnce(t *testing.T) {
	dir, paths := testdb.Dir(t), []string{}
	for i := range 200 {
		paths = append(paths, filepath.Join(dir, fmt.Sprint(i, ".db")))
	}
	for range 10 {
		for _, path := range paths {
			testdb.Must(t, testdb.Make(path, "ephemeral"))
		}
		report, err := cleanup.GC(t.Context(), append(paths, dir), cleanup.GCOptions{})
		if removed, _ := report.Total(cleanup.Removed); err != nil || removed != len(paths) || len(report.Databases) != removed {
			t.Fatalf("%d removed of %d, %v", removed, len(report.Databases), err)
		}
	}
}

func TestJSONKeepsAPathThatIsNotUTF8(t *testing.T) {
	if runtime.GOOS == "darwin" {
		t.Skip("APFS refuses such names")
	}
	dir := testdb.Dir(t)
	db, other := filepath.Join(dir, "caf\xe9.db"), filepath.Join(dir, "caf\xe9.txt")
	testdb.Must(t, testdb.Make(db, "none"))
	testdb.Must(t, os.WriteFile(other, nil, 0o644))
	var report struct {
		Databases []struct {
			Path []byte `json:"path_base64"`
		}
		Left [][]byte `json:"left_base64"`
	}
	testdb.Must(t, json.Unmarshal([]byte(exits(t, 0, ownerdb("uninstall", "-y", "--json", dir))), &report))
	if string(report.Databases[0].Path) != db || len(report.Left) != 1 || string(report.Left[0]) != other {
		t.Fatalf("%q", report)
	}
}

func TestNoOtherCommandInheritsALock(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	dir, db := newDB(t)
	closed(t, db)
	var done atomic.Bool
	var others sync.WaitGroup
	defer others.Wait()
	defer done.Store(true)
	for range 2 {
		others.Go(func() {
			for !done.Load() {
				if out, err := exec.Command("ls", "-l", "/proc/self/fd").Output(); err != nil || strings.Contains(string(out), dir) {
					t.Errorf("%v\n%s", err, out)
					return
				}
			}
		})
	}
	for range 40 {
		_, err := cleanup.Run(t.Context(), db, exec.Command("true"), cleanup.RunOptions{})
		testdb.Must(t, err)
		guard, err := cleanup.Fence(t.Context(), []string{dir}, cleanup.CheckOptions{Wait: year})
		testdb.Must(t, err)
		_, err = guard.Run(t.Context(), exec.Command("true"), nil)
		guard.Release()
		testdb.Must(t, err)
	}
}

func TestKillGivesGraceByDefault(t *testing.T) {
	_, db := newDB(t)
	closed(t, db)
	script := `trap 'sleep 0.3; echo tidied; exit' TERM; exec 3<"$0"; echo ready; while :; do sleep 0.01 3<&-; done`
	server := start(t, exec.Command("sh", "-c", script, db))
	go server.Wait()
	_, err := cleanup.Kill(t.Context(), []string{db}, cleanup.KillOptions{})
	testdb.Must(t, err)
	server.Expect("tidied")
}

func TestOpenWALOfAMovedDatabaseIsInUse(t *testing.T) {
	dir := testdb.Dir(t)
	_, away := newDB(t)
	other := start(t, python(t, filepath.Join(dir, "vault"), `PRAGMA journal_mode=WAL; CREATE TABLE t(x)`))
	testdb.Must(t, os.Rename(filepath.Join(dir, "vault"), away))
	wantOwners(t, dir, other)
}

func TestFencePassesEveryDescriptorThrough(t *testing.T) {
	need(t, "bash")
	dir, db := newDB(t)
	closed(t, db)
	script := `for n in $(seq 3 30); do eval "exec $n>/dev/null"; [ $((n % 4)) = 0 ] && eval "exec $n>&-"; done
		exec "$0" fence "$1" -- bash -c 'for n in $(seq 3 30); do [ $((n % 4)) = 0 ] || echo >&$n || exit; done'`
	exits(t, 0, exec.Command("bash", "-c", script, ownerdb().Path, dir))
}
