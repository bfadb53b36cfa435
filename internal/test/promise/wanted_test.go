//go:build unix

package promise

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/inuse"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/internal/test/testproc"
)

// These tests are about free databases that are still wanted.

// oldBackup returns a database with the row "backup", last written a year ago.
func oldBackup(t *testing.T, journal string) string {
	_, backup := newDB(t)
	query(t, backup+"?_owner_guest=1&_journal_mode="+journal, `CREATE TABLE t(x); INSERT INTO t VALUES ('backup'); SELECT 1`)
	testdb.Must(t, testdb.Age(backup, year))
	return backup
}

func TestRestoredBackupIsKept(t *testing.T) {
	for _, lifetime := range []string{"ephemeral", "1d", "none"} {
		for _, how := range []string{"fence cp -p", "cp -p", "mv"} {
			t.Run(lifetime+" "+how, func(t *testing.T) {
				dir, db := newDB(t)
				closed(t, db+"?_owner_lifetime="+lifetime)
				testdb.Must(t, testdb.Age(db, 2*24*time.Hour))
				args := append(strings.Fields(how), oldBackup(t, "delete"), db)
				if args[0] == "fence" {
					exits(t, 0, ownerdb(append([]string{"fence", db, "--"}, args[1:]...)...))
				} else {
					exits(t, 0, exec.Command(args[0], args[1:]...))
				}
				exits(t, 0, ownerdb("gc", dir))
				exits(t, 0, ownerdb("gc", dir, "--older-than", "1h"))
				wantFiles(t, dir, "a.db a.db-owner")
			})
		}
	}
}

func TestRestoreOverAMarkedDatabaseCallsItsRemovalOff(t *testing.T) {
	dir, db := newDB(t)
	_, copied := newDB(t)
	closed(t, db+ephemeral)
	exits(t, 0, exec.Command("cp", "-p", db, copied))
	pause(t, "remove.marked", ownerdb("gc", dir)).Kill()
	exits(t, 0, exec.Command("cp", "-p", copied, db)) // the same inode, bytes and mtime
	exits(t, 0, ownerdb("gc", dir))
	wantFiles(t, dir, "a.db a.db-owner")
}

func TestVisitorCannotDoomAServersDatabase(t *testing.T) {
	for keys, want := range map[string]string{"&_owner_lifetime=14d": "14d", "": "none"} {
		for _, when := range []string{"during", "after", "after a crash"} {
			t.Run(want+" "+when, func(t *testing.T) {
				dir, db := newDB(t)
				server := start(t, owner(db+"?_owner=web"+keys))
				ask(server, walAndRow)
				switch when {
				case "after":
					server.Finish()
				case "after a crash":
					server.Kill()
				}
				exits(t, 0, ownerdb("run", db, "--lifetime", "ephemeral", "--", "true"))
				server.Finish()
				if d := only(t, 0, ownerdb("gc", dir)); d.Action != cleanup.Kept || d.Lifetime.String() != want {
					t.Fatalf("%+v", d)
				}
				if want == "14d" {
					wantText(t, exits(t, 0, ownerdb("status", db)), "lifetime set by web")
				}
			})
		}
	}
}

func TestCommandBehindRunKeepsItsLifetime(t *testing.T) {
	for _, lifetime := range []string{"14d", "ephemeral"} {
		_, db := newDB(t)
		program := owner(db + "?_owner=inner")
		exits(t, 0, ownerdb("run", db, "--lifetime", lifetime, "--", "sh", "-c", `"$@"; true`, "sh", program.Path, "own", program.Args[2]))
		if got := lifetimeOf(t, db); got != lifetime {
			t.Errorf("got %s, want %s", got, lifetime)
		}
	}
}

func TestDeclaredDurationIsAFloor(t *testing.T) {
	for _, limit := range [][]string{{"--older-than", "0s"}, {"--max-size", "1"}} {
		dir, db := newDB(t)
		closed(t, db+"?_owner=web&_owner_lifetime=3650d")
		testdb.Must(t, testdb.Age(db, year))
		gc := func(more ...string) cleanup.Database {
			return only(t, 0, ownerdb(append(append([]string{"gc", dir}, limit...), more...)...))
		}
		if d := gc(); d.Cause != cleanup.CauseNotExpired {
			t.Fatalf("%+v", d)
		}
		closed(t, db+"?_owner=script") // which makes the lifetime none
		testdb.Must(t, testdb.Age(db, year))
		if d := gc(); d.Cause != cleanup.CauseNotExpired {
			t.Fatalf("%+v", d)
		}
		gc("--ignore-lifetimes")
		wantFiles(t, dir, "")
	}
}

func TestMaxSizeSparesARestartingServerAndSaysWhatIsOver(t *testing.T) {
	dir, db := newDB(t)
	closed(t, db)
	var report struct {
		Databases []cleanup.Database
		Over      int64 `json:"bytes_over_limit"`
	}
	testdb.Must(t, json.Unmarshal([]byte(exits(t, 0, ownerdb("gc", dir, "--max-size", "1", "--json"))), &report))
	wantFiles(t, dir, "a.db a.db-owner")
	if report.Over != report.Databases[0].Bytes-1 {
		t.Fatalf("%+v", report)
	}
	wantText(t, exits(t, 0, ownerdb("gc", dir, "--max-size", "1")), "kB over --max-size", "--min-idle")
	exits(t, 0, ownerdb("gc", dir, "--max-size", "1", "--min-idle", "0"))
	wantFiles(t, dir, "")
}

func TestGuestWriteAfterTheLastOwnerEndsEphemeral(t *testing.T) {
	each(t, []string{"closes closes", "dies closes", "closes dies", "dies dies"}, func(t *testing.T, name string) {
		dir, db := newDB(t)
		first := start(t, owner(db+ephemeral))
		ask(first, `exec CREATE TABLE t(x)`)
		guest := start(t, owner(db+"?_owner_guest=1"))
		if strings.HasPrefix(name, "dies") {
			first.Kill()
		}
		first.Finish()
		ask(guest, `exec INSERT INTO t VALUES (1)`)
		if strings.HasSuffix(name, "dies") {
			guest.Kill()
		}
		guest.Finish()
		exits(t, 0, ownerdb("gc", dir))
		wantFiles(t, dir, "a.db a.db-owner")
	})
}

func TestGuestThatHasLeftDoesNotEndEphemeral(t *testing.T) {
	dir, db := newDB(t)
	server := start(t, owner(db+ephemeral))
	closed(t, db+"?_owner_guest=1")
	server.Kill()
	exits(t, 0, ownerdb("gc", dir))
	wantFiles(t, dir, "")
}

func TestOnlyAGuestsOpenIsNoUse(t *testing.T) {
	for keys, use := range map[string]bool{"_owner_guest=1": false, "_owner_guest=1&mode=ro": false, "mode=ro": true} {
		for _, journal := range []string{"delete", "wal"} {
			_, db := newDB(t)
			closed(t, db+"?_owner_lifetime=30d&_journal_mode="+journal)
			testdb.Must(t, testdb.Age(db, year))
			query(t, db+"?"+keys, `SELECT x FROM t`)
			if d := only(t, 0, ownerdb("status", db)); d.Due == use {
				t.Errorf("%s, %s: %+v", keys, journal, d)
			}
		}
	}
}

func TestKeepSurvivesATimeAway(t *testing.T) {
	for _, lifetime := range []string{"keep", "30d"} {
		dir, db := newDB(t)
		_, away := newDB(t)
		closed(t, db+"?_owner_lifetime="+lifetime)
		testdb.Must(t, os.Rename(db, away))
		wantText(t, exits(t, 0, ownerdb("gc", dir)), "No databases found", "a.db-owner (a sidecar")
		testdb.Must(t, os.Rename(away, db))
		if got := lifetimeOf(t, db); got != lifetime {
			t.Errorf("got %s, want %s", got, lifetime)
		}
	}
}

func TestUnsetUndoesAnAdoption(t *testing.T) {
	dir, db := newDB(t)
	closed(t, db+"?_owner_guest=1")
	for _, lifetime := range []string{"unset", "keep", "unset"} {
		exits(t, 0, ownerdb("lifetime", db, lifetime))
	}
	exits(t, 0, ownerdb("gc", dir, "--older-than", "0"))
	wantFiles(t, dir, "a.db")

	closed(t, db)
	exits(t, 0, ownerdb("lifetime", db, "unset"))
	if d := only(t, 0, ownerdb("status", db)); !d.Managed {
		t.Fatalf("an owner has opened it: %+v", d)
	}
}

func TestLapseIsExplained(t *testing.T) {
	need(t, "sqlite3")
	dir, db := newDB(t)
	closed(t, db)
	exits(t, 0, ownerdb("lifetime", db, "ephemeral"))
	exits(t, 0, exec.Command("sqlite3", db, `INSERT INTO t VALUES (1)`))
	for _, args := range [][]string{{"status", dir}, {"gc", dir}, {"lifetime", db}} {
		wantText(t, exits(t, 0, ownerdb(args...)), "lapsed, because the file was changed")
	}
	wantText(t, exits(t, 0, ownerdb("lifetime", "--help")), "lapses")
}

func TestFencedRestoreReplaysNothingOld(t *testing.T) {
	need(t, "sqlite3")
	crash := map[string]func(*testing.T, string){"wal": crashed, "delete": crashedInATransaction}
	each(t, []string{"wal cp", "wal cp -p", "wal mv", "delete cp", "delete mv"}, func(t *testing.T, name string) {
		journal, how, _ := strings.Cut(name, " ")
		dir, db := newDB(t)
		crash[journal](t, db)
		script := how + ` "$0" "$1" && sqlite3 "$1" 'PRAGMA integrity_check; SELECT group_concat(x) FROM t'`
		if out := exits(t, 0, ownerdb("fence", db, "--", "sh", "-c", script, oldBackup(t, journal), db)); out != "ok\nbackup\n" {
			t.Fatal(out)
		}
		wantFiles(t, dir, "a.db a.db-owner")
	})
}

// crashedInATransaction leaves a database with the row "old", half overwritten, and the journal that mends it.
func crashedInATransaction(t *testing.T, db string) {
	closed(t, db)
	start(t, python(t, db, `PRAGMA cache_size=1; BEGIN; UPDATE t SET x = randomblob(1000000)`)).Kill()
	wantFiles(t, filepath.Dir(db), "a.db a.db-journal a.db-owner")
}

func TestFencedCopyHasEveryCommitAndIsNoUse(t *testing.T) {
	dir, db := newDB(t)
	_, copied := newDB(t)
	crashed(t, db+ephemeral)
	exits(t, 0, ownerdb("fence", db, "--", "cp", db, copied))
	if row := query(t, copied, `SELECT x FROM t`); row != "old" {
		t.Fatal(row)
	}
	exits(t, 0, ownerdb("gc", dir))
	wantFiles(t, dir, "")
}

func TestWALThatCannotBeFoldedIsNotReplayedAfterAKilledFence(t *testing.T) {
	dir, db := newDB(t)
	crashed(t, db)
	testdb.Must(t, testdb.WriteNoise(db)) // as if it were encrypted
	script := `cp "$0" "$1"; kill -9 $PPID`
	wantText(t, exits(t, -1, ownerdb("fence", db, "--", "sh", "-c", script, oldBackup(t, "wal"), db)), "cannot be folded")
	if row := query(t, db, `SELECT group_concat(x) FROM t`); row != "backup" {
		t.Fatal(row)
	}
	if kept, _ := filepath.Glob(filepath.Join(dir, "a.db-wal.stale-*")); len(kept) != 1 {
		t.Fatal(testdb.Files(t, dir))
	}
}

func TestFenceProtectsAFileThatTakesAMissingDatabasesName(t *testing.T) {
	for _, comesBack := range []bool{false, true} {
		_, db := newDB(t)
		_, away := newDB(t)
		crashed(t, db)
		testdb.Must(t, os.Rename(db, away))
		source, want := oldBackup(t, "wal"), "backup"
		if comesBack {
			source, want = away, "old"
		}
		out := exits(t, 0, ownerdb("fence", db, "--", "mv", source, db))
		if row := query(t, db, `SELECT group_concat(x) FROM t`); row != want || strings.Contains(out, "was renamed") == comesBack {
			t.Fatal(row, out)
		}
	}
}

func TestFenceFoldsNothingBesideAStranger(t *testing.T) {
	dir, db := newDB(t)
	crashed(t, db)
	closed(t, db+"-journal?_owner_guest=1")
	wantText(t, exits(t, 0, ownerdb("fence", db, "--", "true")), "a.db-journal")
	wantFiles(t, dir, "a.db a.db-journal a.db-owner a.db-shm a.db-wal")
}

func TestRestoreOfAFolderThatWasCopiedInUseIsKept(t *testing.T) {
	for _, since := range []string{"ephemeral", "keep"} {
		dir, db := newDB(t)
		backup := testdb.Dir(t)
		server := start(t, owner(db+ephemeral))
		ask(server, `exec CREATE TABLE t(x)`)
		exits(t, 0, exec.Command("cp", "-a", dir+"/.", backup))
		server.Finish()
		exits(t, 0, ownerdb("lifetime", db, since))
		exits(t, 0, ownerdb("fence", dir, "--", "cp", "-a", backup+"/.", dir))
		if d := only(t, 0, ownerdb("gc", dir)); d.Action != cleanup.Kept || (d.Cause == cleanup.CauseKeep) != (since == "keep") {
			t.Fatalf("%+v", d)
		}
	}
}

func TestRestoreAfterACrashIsKept(t *testing.T) {
	dir, db := newDB(t)
	crashed(t, db+ephemeral)
	exits(t, 0, exec.Command("cp", "-p", oldBackup(t, "wal"), db))
	if d := only(t, 0, ownerdb("gc", dir)); d.Action != cleanup.Kept {
		t.Fatalf("%+v", d)
	}
}

func TestDurationSetByHandHoldsForARestoredBackup(t *testing.T) {
	dir, db := newDB(t)
	testdb.Must(t, os.Rename(oldBackup(t, "delete"), db))
	exits(t, 0, ownerdb("lifetime", db, "90d"))
	exits(t, 0, ownerdb("gc", dir))
	wantFiles(t, dir, "a.db a.db-owner")
	testdb.Must(t, os.Rename(oldBackup(t, "delete"), db))
	closed(t, db+ephemeral)
	exits(t, 0, ownerdb("gc", dir, "--older-than", "0"))
	wantFiles(t, dir, "a.db a.db-owner")
}

func TestWhatRunNamesAndWhoItIs(t *testing.T) {
	_, db := newDB(t)
	exits(t, 0, ownerdb("run", db, "--", owner(db).Path, "own", db+ephemeral))
	wantText(t, lifetimeOf(t, db), "ephemeral")
	exits(t, 0, ownerdb("run", db, "--lifetime", "14d", "--", "sh", "-c", ": serve"))
	exits(t, 0, ownerdb("run", db, "--lifetime", "ephemeral", "--", "sh", "-c", ": peek"))
	wantText(t, lifetimeOf(t, db), "14d")
	exits(t, 0, ownerdb("run", db, "--label", "web", "--lifetime", "none", "--", "true"))
	exits(t, 0, ownerdb("run", db, "--label", "job", "--lifetime", "30d", "--", "true"))
	wantText(t, lifetimeOf(t, db), "none")
}

func TestVisitorCannotDoomADatabaseWhoseLifetimeIsLost(t *testing.T) {
	for _, size := range []int{0, 1536} {
		dir, db := newDB(t)
		closed(t, db+"?_owner=web&_owner_lifetime=keep")
		data, _ := os.ReadFile(db + "-owner")
		data[20]++
		testdb.Must(t, os.WriteFile(db+"-owner", data[:size], 0o644))
		closed(t, db+ephemeral)
		exits(t, 0, ownerdb("gc", dir))
		wantFiles(t, dir, "a.db a.db-owner")
	}
}

func TestRestoreJustAfterRunsCommandIsKept(t *testing.T) {
	dir, db := newDB(t)
	closed(t, db+ephemeral)
	// The helper that holds the claim is stopped between the command's end and its last look at the files.
	run := testproc.Start(t, ownerdb("run", db, "--lifetime", "ephemeral", "--", "sh", "-c", "echo ready; read -r _"))
	run.Expect("ready")
	info, err := osfile.Anywhere.Stat(db + "-owner")
	testdb.Must(t, err)
	holders, err := inuse.Scan(t.Context(), inuse.Files{info.ID: db + "-owner"})
	testdb.Must(t, err)
	helper := holders[info.ID][slices.IndexFunc(holders[info.ID], func(pid int) bool { return pid != run.PID() })]
	testdb.Must(t, syscall.Kill(helper, syscall.SIGSTOP))
	run.Finish()
	err = exec.Command("cp", "-p", oldBackup(t, "delete"), db).Run()
	testdb.Must(t, errors.Join(err, syscall.Kill(helper, syscall.SIGCONT)))
	exits(t, 0, ownerdb("check", db, "--wait", "1m"))
	exits(t, 0, ownerdb("gc", dir))
	wantFiles(t, dir, "a.db a.db-owner")
}

// An opener clears away the journal of a program that died while it created the database.
func TestOpenerNeverClearsAJournalThatAWriterHasTakenOver(t *testing.T) {
	_, db := newDB(t)
	writer := start(t, owner(db+"?_busy_timeout=0"))
	testdb.Must(t, os.WriteFile(db+"-journal", nil, 0o644))
	opener := pause(t, "clear.decided", owner(db))
	writer.Send(`exec BEGIN; CREATE TABLE t(x)`)
	began := strings.HasPrefix(writer.Line(), "ok")
	opener.Send("")
	opener.Expect("ready")
	if !began {
		ask(writer, `exec BEGIN; CREATE TABLE t(x)`)
	}
	ask(writer, `exec COMMIT`)
}
