package ownerdb_test

import (
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/ownerdb"
	"github.com/ownerdb/ownerdb/vfs"
)

// expectHeld checks whether a singleton has path, which must exist.
func expectHeld(t *testing.T, path string, want bool) {
	t.Helper()
	db, err := sql.Open("ownerdb", path+"?_owner_singleton=1")
	if err == nil {
		check(t, db.Close())
	}
	if _, held := errors.AsType[*ownerdb.SingletonError](err); held != want || !held && err != nil {
		t.Errorf("held: %v (%v), want %v", held, err, want)
	}
}

func TestPoolOwnsWithoutConnections(t *testing.T) {
	path := tempPath(t)
	for _, exists := range []bool{false, true} {
		db := must(sql.Open("ownerdb", path+"?_owner_singleton=true"))
		db.SetMaxIdleConns(0)
		if !exists {
			exec(t, db, "CREATE TABLE t(a)")
		}
		runtime.GC()
		expectHeld(t, path, true)
		check(t, db.Close())
		expectHeld(t, path, false)
	}
}

func TestPlainCloseKeepsOwningWhileAConnectionIsOpen(t *testing.T) {
	path := tempPath(t)
	db := open(t, path, ownerdb.Options{Singleton: true})
	tx := must(db.Begin())
	check(t, db.DB.Close())
	exec(t, tx, "CREATE TABLE t(a)")
	expectHeld(t, path, true)
	check(t, db.Err())

	check(t, tx.Commit())
	<-db.Done()
	expectHeld(t, path, false)
	expect(t, single(t, path), "0", "SELECT count(*) FROM t")
}

func TestDriverOpenOwnsUntilTheConnectionCloses(t *testing.T) {
	path := tempPath(t)
	c := must(ownerdb.Driver{}.Open(path + "?_owner_singleton=1"))
	expectHeld(t, path, true)
	check(t, c.Close())
	expectHeld(t, path, false)
}

func TestSecondSingletonLearnsOfTheFirst(t *testing.T) {
	path := tempPath(t)
	first := open(t, path, ownerdb.Options{Label: "first", Singleton: true, ReadyWithin: time.Hour})
	held := must(first.Conn(t.Context()))
	expect(t, first, "1", "SELECT 1") // on a second connection
	check(t, held.Close())

	for _, status := range []vfs.Status{vfs.Starting, vfs.Ready} {
		err := errorOf(ownerdb.Open(path, ownerdb.Options{Singleton: true}))
		e, ok := errors.AsType[*ownerdb.SingletonError](err)
		if !ok || e.Holder.PID != os.Getpid() || e.Holder.Label != "first" || e.Holder.Status != status {
			t.Errorf("got %v, want a holder that is %v", err, status)
		}
		check(t, first.Ready())
	}
	expect(t, single(t, path), "1", "SELECT 1")
}

func TestSingletonErrorReachesAFirstConnection(t *testing.T) {
	path := tempPath(t)
	late := must(sql.Open("ownerdb", path+"?_owner_singleton=1")) // no file yet, so no claim
	defer late.Close()
	first := open(t, path, ownerdb.Options{Singleton: true})
	err := late.Ping()
	if _, ok := errors.AsType[*ownerdb.SingletonError](err); !ok {
		t.Errorf("got %v", err)
	}
	check(t, first.Close())
	check(t, late.Ping())
}

func TestFailedOpenLeavesNoSidecar(t *testing.T) {
	notes := tempPath(t)
	check(t, os.WriteFile(notes, []byte("These are somebody's notes, and no database at all."), 0o600))
	refused := errors.New("refused")
	for path, want := range map[string]error{notes: sqlite3.NOTADB, tempPath(t): refused} {
		o := ownerdb.Options{Lifetime: "ephemeral"}
		if path != notes {
			o.OnConnect = func(*sqlite3.Conn) error { return refused }
		}
		if err := errorOf(ownerdb.Open(path, o)); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		expectNoSidecar(t, path)
	}
}

func expectNoSidecar(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Stat(path + "-owner"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s has a sidecar: %v", path, err)
	}
}

func TestBackupAndRestore(t *testing.T) {
	backup := tempPath(t) + " #1"
	db := open(t, tempPath(t), ownerdb.Options{Lifetime: "ephemeral"})
	exec(t, db, "CREATE TABLE t(a); INSERT INTO t VALUES (zeroblob(9000000))")
	check(t, db.Backup(t.Context(), backup))
	exec(t, db, "DROP TABLE t")
	check(t, db.Restore(t.Context(), backup))
	expect(t, db, "9000000", "SELECT length(a) FROM t")
	expectNoSidecar(t, backup)

	expectError(t, db.Restore(t.Context(), tempPath(t)), "unable to open")
	expectError(t, db.Backup(t.Context(), backup+"?_owner_lifetime=1d"), "lifetime")
}

func TestEveryWayToAnotherFileMeetsItsFence(t *testing.T) {
	fenced := newTable(t)
	guard := must(cleanup.Fence(t.Context(), []string{filepath.Dir(fenced)}, cleanup.CheckOptions{TrustLocks: true}))
	defer guard.Release()

	db := open(t, tempPath(t), ownerdb.Options{Wait: -1})
	for way, err := range map[string]error{
		"sql.Open": errorOf(sql.Open("ownerdb", fenced+"?_owner_wait=1ms")),
		"backup":   db.Backup(t.Context(), fenced),
		"new copy": db.Backup(t.Context(), fenced+".new"),
		"restore":  db.Restore(t.Context(), fenced),
		"attach":   errorOf(db.Exec("ATTACH ? AS other", fenced)),
		"vacuum":   errorOf(db.Exec("VACUUM INTO ?", fenced+".new")),
	} {
		if _, ok := errors.AsType[*ownerdb.FencedError](err); !ok {
			t.Errorf("%s: got %v", way, err)
		}
	}
}

func TestFilesAttachedToMemoryAreGuests(t *testing.T) {
	for _, name := range []string{":memory:?", "file:guests?mode=memory&cache=shared&"} {
		path := newTable(t)
		exec(t, single(t, name+"_owner_lifetime=ephemeral"), "ATTACH ? AS other", path)
		d := must(cleanup.Describe(t.Context(), path, cleanup.Options{}))
		if len(d.Owners) != 1 || d.Owners[0].Role != cleanup.RoleGuest || d.Due {
			t.Errorf("%s: got %+v", name, d)
		}
	}
}
