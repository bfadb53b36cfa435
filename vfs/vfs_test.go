package vfs_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"
	engine "github.com/ncruces/go-sqlite3/vfs"
	"github.com/ncruces/go-sqlite3/vfs/adiantum"
	_ "github.com/ncruces/go-sqlite3/vfs/memdb"
	"github.com/ncruces/go-sqlite3/vfs/xts"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/vfs"
)

func uri(path, query string) string { return "file:" + filepath.ToSlash(path) + "?" + query }

func open(t *testing.T, path, query string) *sqlite3.Conn {
	t.Helper()
	conn, err := sqlite3.Open(uri(path, query))
	testdb.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func describe(t *testing.T, path string) cleanup.Database {
	t.Helper()
	d, err := cleanup.Describe(t.Context(), path, cleanup.Options{})
	testdb.Must(t, err)
	return d
}

func TestConnectionsAreStampedWhileOpen(t *testing.T) {
	db := filepath.Join(testdb.Dir(t), "a.db")
	a, b := open(t, db, "vfs=ownerdb&_owner=web"), open(t, db, "vfs=ownerdb&_owner=web")
	testdb.Must(t, a.Exec(`CREATE TABLE t(x)`)) // after which the engine unlocks its whole file
	for i, conn := range []*sqlite3.Conn{a, b} {
		if d := describe(t, db); len(d.Owners) != 1 || d.Owners[0].Label != "web" || d.Owners[0].Connections != 2-i {
			t.Fatalf("with %d open: %+v", 2-i, d)
		}
		testdb.Must(t, conn.Close())
	}
	if d := describe(t, db); d.State != cleanup.Free {
		t.Fatalf("%+v", d)
	}
}

func TestStacking(t *testing.T) {
	owned := engine.Find(vfs.Name)
	for name, stack := range map[string]engine.VFS{
		"plain":          owned,
		"over-xts":       vfs.Wrap(engine.Find("xts")),
		"under-xts":      xts.Wrap(owned, nil),
		"over-adiantum":  vfs.Wrap(engine.Find("adiantum")),
		"under-adiantum": adiantum.Wrap(owned, nil),
		"twice":          vfs.Wrap(xts.Wrap(owned, nil)),
	} {
		t.Run(name, func(t *testing.T) {
			engine.Register(name, stack)
			dir := testdb.Dir(t)
			db := filepath.Join(dir, "a.db")
			conn := open(t, db, "vfs="+name+"&_owner_lifetime=ephemeral&_owner_singleton=1&hexkey="+strings.Repeat("0123", 8)+strings.Repeat("4567", 8))
			testdb.Must(t, conn.Exec(`PRAGMA journal_mode=WAL; CREATE TABLE secret(x)`))
			if _, err := os.Stat(db + "-shm"); err != nil {
				t.Error("WAL is off:", err)
			}
			if d := describe(t, db); len(d.Owners) != 1 || d.Owners[0].Connections != 1 {
				t.Errorf("%+v", d)
			}
			if !strings.HasPrefix(name, "under") { // where the engine's own files drop the setting
				_, err := conn.FileControl("main", sqlite3.FCNTL_PERSIST_WAL, true)
				testdb.Must(t, errors.Join(err, conn.Close()))
				if _, err := os.Stat(db + "-wal"); err != nil {
					t.Error("the WAL did not persist:", err)
				}
			}
			conn.Close()
			if data, _ := os.ReadFile(db); strings.Contains(string(data), "secret") != (name == "plain") {
				t.Error("only the plain file should be readable")
			}
			_, err := cleanup.GC(t.Context(), []string{dir}, cleanup.GCOptions{})
			if files := testdb.Files(t, dir); len(files) > 0 {
				t.Errorf("gc left %v (%v)", files, err)
			}
		})
	}
}

func TestGuestsCreateNothingAndChangeNoLifetime(t *testing.T) {
	dir := testdb.Dir(t)
	path := func(name string) string { return filepath.Join(dir, name) }
	testdb.Must(t, open(t, path("timed.db"), "vfs=ownerdb&_owner_lifetime=14d").Close())
	conn := open(t, path("main.db"), "vfs=ownerdb")
	testdb.Must(t, conn.Exec(fmt.Sprintf(`CREATE TABLE t(x); VACUUM INTO %s; ATTACH %s AS a; ATTACH %[1]s AS b`,
		sqlite3.Quote(path("copy.db")), sqlite3.Quote(path("timed.db")))))
	open(t, path("copy.db"), "vfs=ownerdb&mode=ro&_owner_lifetime=ephemeral")
	if files := testdb.Files(t, dir); !slices.Equal(files, []string{"copy.db", "main.db", "main.db-owner", "timed.db", "timed.db-owner"}) {
		t.Error(files)
	}
	if d := describe(t, path("timed.db")); d.Lifetime.String() != "14d" || len(d.Owners) != 1 || d.Owners[0].Role != cleanup.RoleGuest {
		t.Errorf("%+v", d)
	}
	if d := describe(t, path("copy.db")); d.State != cleanup.InUse {
		t.Errorf("%+v", d)
	}
}

func TestFailedOpenLeavesNoSidecar(t *testing.T) {
	engine.Register("owned-xts", vfs.Wrap(engine.Find("xts")))
	for query, want := range map[string]string{
		"vfs=ownerdb&_owner_lifetme=1d":                        "unknown key",
		"vfs=ownerdb&_owner_lifetime=soon":                     "bad lifetime",
		"vfs=ownerdb&_owner_wait=5":                            "no unit",
		"vfs=ownerdb&_owner_singleton=maybe":                   "want 1, true",
		"vfs=ownerdb&_owner_lifetime=1d&_owner_lifetime=keep":  "twice",
		"vfs=ownerdb&_owner=" + strings.Repeat("x", 129):       "limit is 128",
		"vfs=ownerdb&mode=rw":                                  "unable to open",
		"vfs=owned-xts&hexkey=00&_owner_lifetime=ephemeral&x=": "I/O",
	} {
		dir := testdb.Dir(t)
		if _, err := sqlite3.Open(uri(filepath.Join(dir, "a.db"), query)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", query, err, want)
		}
		if files := testdb.Files(t, dir); slices.Contains(files, "a.db-owner") {
			t.Errorf("%s left %v", query, files)
		}
	}
}

func TestSecondSingletonGetsATypedError(t *testing.T) {
	db := filepath.Join(testdb.Dir(t), "a.db")
	open(t, db, "vfs=ownerdb&_owner=first&_owner_singleton=true")
	_, err := sqlite3.Open(uri(db, "vfs=ownerdb&_owner=first&_owner_singleton=true"))
	if e, ok := errors.AsType[*vfs.SingletonError](err); !ok || e.Holder.Label != "first" {
		t.Fatal(err)
	}
}

func TestMemoryDatabasesTouchNoFile(t *testing.T) {
	engine.Register("owned-memdb", vfs.Wrap(engine.Find("memdb")))
	dir := testdb.Dir(t)
	testdb.Must(t, open(t, filepath.Join(dir, "a.db"), "vfs=owned-memdb").Exec(`CREATE TABLE t(x)`))
	if files := testdb.Files(t, dir); len(files) > 0 {
		t.Fatal(files)
	}
}

func TestOwnerFollowsAReplacedFile(t *testing.T) {
	db := filepath.Join(testdb.Dir(t), "a.db")
	owner, err := vfs.NewOwner(nil, vfs.Options{Lifetime: "ephemeral", Singleton: true})
	testdb.Must(t, err)
	testdb.Must(t, open(t, db, "vfs="+owner.VFS()).Close())
	testdb.Must(t, os.Rename(db, db+".old"))
	_, err = sqlite3.Open(uri(db, "vfs="+owner.VFS()))
	if _, ok := errors.AsType[*vfs.MovedError](err); !ok {
		t.Fatalf("an owner created its database a second time: %v", err)
	}
	testdb.Must(t, os.WriteFile(db, nil, 0o600))
	testdb.Must(t, open(t, db, "vfs="+owner.VFS()).Close())
	if d := describe(t, db); d.State != cleanup.InUse || d.Lifetime.String() != "none" {
		t.Fatalf("the new file should be held, and not ephemeral: %+v", d)
	}
	testdb.Must(t, owner.Close())
	if d := describe(t, db); d.State != cleanup.Free || engine.Find(owner.VFS()) != nil {
		t.Fatalf("%+v", d)
	}
}

// vanishing is a VFS whose file is removed in the middle of its first FullPathname.
type vanishing struct {
	engine.VFSFilename
	done bool
}

func (v *vanishing) FullPathname(name string) (string, error) {
	if !v.done {
		v.done = true
		return "", os.ErrNotExist
	}
	return v.VFSFilename.FullPathname(name)
}

func TestOpenOutlastsARemovalWhileItsNameIsResolved(t *testing.T) {
	engine.Register("vanishing", vfs.Wrap(&vanishing{VFSFilename: engine.Find("").(engine.VFSFilename)}))
	db := filepath.Join(testdb.Dir(t), "a.db")
	open(t, db, "vfs=vanishing")
	if d := describe(t, db); d.State != cleanup.InUse {
		t.Fatalf("%+v", d)
	}
}

func ExampleWrap() {
	engine.Register("owned-adiantum", vfs.Wrap(engine.Find("adiantum")))

	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	conn, err := sqlite3.Open("file:" + filepath.ToSlash(dir) + "/app.db?vfs=owned-adiantum&textkey=secret&_owner=web")
	if err != nil {
		panic(err)
	}
	defer conn.Close()

	entries, _ := os.ReadDir(dir)
	fmt.Println(entries[1].Name())
	// Output: app.db-owner
}

// A connection counts its wait for a fence from when it asks to join. So it must not be held up before that.
func TestAPathIsResolvedWhileItsOwnerWaitsForAFence(t *testing.T) {
	db := filepath.Join(testdb.Dir(t), "a.db")
	conn := open(t, db, "vfs=ownerdb")
	testdb.Must(t, errors.Join(conn.Exec("CREATE TABLE t(a)"), conn.Close()))
	guard, err := cleanup.Fence(t.Context(), []string{db}, cleanup.CheckOptions{})
	testdb.Must(t, err)
	owner, err := vfs.NewOwner(nil, vfs.Options{Wait: time.Hour})
	testdb.Must(t, err)
	held := make(chan error)
	go func() { held <- owner.Hold(t.Context(), db, false) }()
	for stacks := make([]byte, 1<<20); !strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), "claim.Acquire("); {
		time.Sleep(time.Millisecond)
	}
	if path, err := engine.Find(owner.VFS()).FullPathname(db); path != db {
		t.Errorf("got %q and %v", path, err)
	}
	guard.Release()
	testdb.Must(t, errors.Join(<-held, owner.Close()))
}
