package cleanup_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/internal/test/testproc"
)

const day = 24 * time.Hour

func TestMain(m *testing.M) { testproc.Main(m, testdb.Parts) }

// A tree is a temporary directory of databases.
type tree struct {
	*testing.T
	dir string
}

func newTree(t *testing.T) tree { return tree{t, testdb.Dir(t)} }

func (t tree) path(name string) string { return filepath.Join(t.dir, name) }

// make makes a closed database, with "" for an unmanaged one.
func (t tree) make(name, lifetime string, age time.Duration, companions ...string) string {
	t.Helper()
	testdb.Must(t, testdb.Write(t.path(name)))
	for _, suffix := range companions {
		t.write(name+suffix, "\xd9\xd5\x05\xf9\x20\xa1\x63\xd7 commits")
	}
	if lifetime != "" {
		testdb.Must(t, testdb.Make(t.path(name), lifetime))
	}
	testdb.Must(t, testdb.Age(t.path(name), age))
	return t.path(name)
}

func (t tree) write(name, content string) {
	testdb.Must(t, os.WriteFile(t.path(name), []byte(content), 0o644))
}

// gc returns the cause for each database, by name.
func (t tree) gc(options cleanup.GCOptions) map[string]cleanup.Cause {
	t.Helper()
	report, err := cleanup.GC(t.Context(), []string{t.dir}, options)
	testdb.Must(t, err)
	causes := map[string]cleanup.Cause{}
	for _, d := range append(report.Databases, report.LoneSidecars...) {
		name, _ := filepath.Rel(t.dir, d.Path)
		causes[filepath.ToSlash(name)] = d.Cause
	}
	return causes
}

func (t tree) wantGC(options cleanup.GCOptions, want map[string]cleanup.Cause) {
	t.Helper()
	if got := t.gc(options); !maps.Equal(got, want) {
		t.Fatalf("gc:\n got %v\nwant %v", got, want)
	}
}

func (t tree) wantFiles(want string) {
	t.Helper()
	if got := testdb.Files(t, t.dir); !slices.Equal(got, strings.Fields(want)) {
		t.Fatalf("files:\n got %v\nwant [%s]", got, want)
	}
}

func (t tree) describe(name string) cleanup.Database {
	t.Helper()
	d, err := cleanup.Describe(t.Context(), t.path(name), cleanup.Options{})
	testdb.Must(t, err)
	return d
}

var (
	plain      = cleanup.GCOptions{}
	everything = cleanup.GCOptions{OlderThan: new(time.Duration(0)), Unmanaged: true, IgnoreLifetimes: true}
)

type causes = map[string]cleanup.Cause

func TestPlainGCFollowsLifetimes(t *testing.T) {
	tr := newTree(t)
	tr.make("deep/er/old.db", "14d", 15*day, "-wal", "-shm", "-journal", "-mj1234")
	tr.make("young.db", "14d", 13*day)
	tr.make("session", "ephemeral", 0)
	tr.make("none.db", "none", 999*day, "-wal")
	tr.make("keep.db", "keep", 999*day)
	tr.make("History", "", 999*day)
	tr.write("notes.txt", strings.Repeat("x", 512))
	want := causes{
		"deep/er/old.db": cleanup.CauseExpired, "young.db": cleanup.CauseNotExpired, "session": cleanup.CauseEphemeral,
		"none.db": cleanup.CauseNoLifetime, "keep.db": cleanup.CauseKeep, "History": cleanup.CauseUnmanaged,
	}
	before := testdb.Files(t, tr.dir)
	tr.wantGC(cleanup.GCOptions{DryRun: true}, want)
	tr.wantFiles(strings.Join(before, " "))
	tr.wantGC(plain, want)
	tr.wantFiles("History deep/er/old.db-mj1234 keep.db keep.db-owner none.db none.db-owner none.db-wal notes.txt young.db young.db-owner")
	tr.gc(everything)
	tr.wantFiles("deep/er/old.db-mj1234 keep.db keep.db-owner notes.txt")
}

func TestIdleClockStartsWhenGCFindsTheOwnerGone(t *testing.T) {
	tr := newTree(t)
	db := tr.path("a.db")
	testdb.Start(t, "owner", db, "1d", "web").Kill()
	testdb.Must(t, testdb.Age(db, 999*day))
	before, _ := os.ReadFile(db + "-owner")
	tr.wantGC(cleanup.GCOptions{DryRun: true}, causes{"a.db": cleanup.CauseNotExpired})
	if after, _ := os.ReadFile(db + "-owner"); string(after) != string(before) {
		t.Fatal("a dry run wrote to the sidecar")
	}
	tr.wantGC(plain, causes{"a.db": cleanup.CauseNotExpired})
	testdb.Must(t, testdb.Age(db, 2*day))
	tr.wantGC(plain, causes{"a.db": cleanup.CauseExpired})
}

func TestKilledOwnerIsFreeWhoeverHasItsPid(t *testing.T) {
	tr := newTree(t)
	testdb.Start(t, "owner", tr.path("a.db"), "ephemeral", "web").Kill()
	testdb.Must(t, testdb.Edit(tr.path("a.db"), 2, func(b []byte) { binary.LittleEndian.PutUint32(b[4:], uint32(os.Getpid())) }))
	if d := tr.describe("a.db"); d.State != cleanup.Free || len(d.Owners) != 0 {
		t.Fatalf("%+v", d)
	}
	tr.gc(plain)
	tr.wantFiles("")
}

func TestHoldersAreKept(t *testing.T) {
	tr := newTree(t)
	owner := testdb.Start(t, "owner", tr.make("owned.db", "ephemeral", 0), "ephemeral", "web")
	testdb.Must(t, testdb.Age(tr.path("owned.db"), 999*day))
	testdb.Start(t, "plain", tr.make("foreign.db", "ephemeral", 0))
	testdb.Start(t, "plain", tr.make("unmanaged.db", "", day))
	ours, err := os.Open(tr.make("ours.db", "ephemeral", 0))
	testdb.Must(t, err)
	defer ours.Close()
	tr.wantGC(everything, causes{"owned.db": "in-use", "foreign.db": "in-use", "unmanaged.db": "in-use", "ours.db": "in-use"})
	tr.wantFiles("foreign.db foreign.db-owner ours.db ours.db-owner owned.db owned.db-owner unmanaged.db")
	if d := tr.describe("owned.db"); len(d.Owners) != 1 || d.Owners[0].PID != owner.PID() {
		t.Fatalf("%+v", d)
	}
}

func TestShortLifetimesBelongToOneFile(t *testing.T) {
	tr := newTree(t)
	for name, lifetime := range map[string]string{"e.db": "ephemeral", "d.db": "1d", "k.db": "keep"} {
		db := tr.make(name, lifetime, 9*day)
		testdb.Must(t, os.Rename(tr.make("restored", "", 9*day), db))
	}
	adopted := tr.make("adopted.db", "ephemeral", day)
	testdb.Must(t, testdb.Write(adopted))
	tr.make("read.db", "ephemeral", day)
	tr.write("read.db-wal", "")
	tr.wantGC(plain, causes{"e.db": "no-lifetime", "d.db": "no-lifetime", "k.db": "keep", "adopted.db": "no-lifetime", "read.db": "ephemeral"})
}

func TestWhatIsNeverRemoved(t *testing.T) {
	tr := newTree(t)
	tr.make("future.db", "ephemeral", -day)
	testdb.Must(t, os.Remove(tr.make("moved.db", "ephemeral", day, "-wal")))
	tr.write("empty.db", "")
	tr.write("encrypted.sqlite", strings.Repeat("x", 4096))
	for name, size := range map[string]int64{"zero.db": 0, "short.db": 100} {
		testdb.Must(t, os.Truncate(tr.make(name, "ephemeral", day)+"-owner", size))
	}
	testdb.Must(t, testdb.Edit(tr.make("newer.db", "ephemeral", day), 0, func(b []byte) { b[8] = 2 }))
	tr.write("pet", "cat")
	tr.write("pet-owner", "")
	tr.write("shop-owner", "bob")
	before := testdb.Files(t, tr.dir)
	tr.wantGC(everything, causes{
		"future.db": "future", "moved.db": "moved", "empty.db": "unrecognised", "encrypted.sqlite": "unrecognised",
		"zero.db": "unreadable-lifetime", "short.db": "unreadable-lifetime", "newer.db": "unknown",
	})
	tr.wantFiles(strings.Join(before, " "))
}

func TestLoneSidecarGoes(t *testing.T) {
	tr := newTree(t)
	testdb.Must(t, os.Remove(tr.make("a.db", "none", 0)))
	tr.wantGC(plain, causes{"a.db-owner": cleanup.CauseLoneSidecar})
	tr.wantFiles("")
}

func TestDatabasesWithACompanionsName(t *testing.T) {
	tr := newTree(t)
	tr.make("travel", "ephemeral", 0)
	tr.make("travel-journal", "", day)
	tr.make("pet", "", 0)
	tr.make("pet-owner", "keep", 0)
	tr.wantGC(plain, causes{"travel": "ephemeral", "travel-journal": "unmanaged", "pet": "unmanaged", "pet-owner": "keep"})
	tr.gc(everything)
	tr.wantFiles("pet-owner pet-owner-owner")
}

func TestOpenDatabaseIsNeverTakenForACompanion(t *testing.T) {
	for _, suffix := range []string{"-wal", "-shm", "-journal"} {
		tr := newTree(t)
		testdb.Start(t, "plain", tr.make("app"+suffix, "", day))
		tr.make("app", "ephemeral", 0)
		tr.gc(plain)
		tr.wantFiles("app" + suffix)
	}
}

func TestUninstallTakesADatabaseNamedAfterALoneSidecar(t *testing.T) {
	tr := newTree(t)
	testdb.Must(t, os.Remove(tr.make("travel", "none", 0)))
	tr.make("travel-journal", "", 0)
	tr.write("notes.txt", "")
	holder := testdb.Start(t, "plain", tr.path("travel-journal"))
	if report, err := cleanup.Check(t.Context(), []string{tr.dir}, cleanup.CheckOptions{}); err != nil || report.State() != cleanup.InUse {
		t.Fatalf("%+v, %v", report, err)
	}
	holder.Kill()
	_, err := cleanup.Uninstall(t.Context(), []string{tr.dir}, cleanup.UninstallOptions{})
	testdb.Must(t, err)
	tr.wantFiles("notes.txt")
}

func TestStampFromAnotherMachineIsUnknown(t *testing.T) {
	tr := newTree(t)
	db := tr.make("a.db", "ephemeral", day)
	testdb.Must(t, testdb.Edit(db, 0, func(b []byte) { b[12] |= 16 }))
	testdb.Must(t, testdb.Edit(db, 2, func(b []byte) { b[1], b[48] = 8, ^b[48]; clear(b[80:88]) }))
	if d := tr.describe("a.db"); d.State != cleanup.Unknown || !d.Due || !d.NeedsTrust {
		t.Fatalf("%+v", d)
	}
	tr.wantGC(plain, causes{"a.db": "unknown"})
	tr.wantGC(cleanup.GCOptions{TrustLocks: true}, causes{"a.db": "ephemeral"})
	tr.wantFiles("")
}

func TestMaxSizeRemovesTheLongestIdleThatIsFree(t *testing.T) {
	tr := newTree(t)
	testdb.Start(t, "plain", tr.make("held.db", "none", 9*day))
	tr.make("keep.db", "keep", 8*day)
	tr.make("old.db", "none", 7*day)
	tr.make("middle.db", "5d", 6*day)
	tr.make("new.db", "ephemeral", 5*day)
	limit := 3*tr.describe("new.db").Bytes + 1
	want := causes{"held.db": "in-use", "keep.db": "keep", "old.db": "max-size", "middle.db": "max-size", "new.db": "fits"}
	tr.wantGC(cleanup.GCOptions{MaxSize: &limit, DryRun: true}, want)
	tr.wantGC(cleanup.GCOptions{MaxSize: &limit}, want)
	tr.wantFiles("held.db held.db-owner keep.db keep.db-owner new.db new.db-owner")
}

func TestExclude(t *testing.T) {
	tr := newTree(t)
	tr.make("a[1].db", "ephemeral", 0)
	tr.make("sub/deep/b.db", "ephemeral", 0)
	t.Chdir(tr.dir)
	for glob, left := range map[string]string{
		"a[1].db": "sub/deep/b.db", "./a*": "sub/deep/b.db", "sub": "a[1].db", "sub/": "a[1].db", "deep/*.db": "a[1].db",
		"sub/**/b.db": "a[1].db", tr.path("sub/*"): "a[1].db", "../" + filepath.Base(tr.dir) + "/sub": "a[1].db",
	} {
		if got := tr.gc(cleanup.GCOptions{Exclude: []string{glob}, DryRun: true}); len(got) != 1 || got[left] == "" {
			t.Errorf("%s: found %v, want only %s", glob, got, left)
		}
	}
}

func TestExcludeHoldsThroughLinks(t *testing.T) {
	tr, links := newTree(t), newTree(t)
	db := tr.make("x[1]/main.db", "ephemeral", 0)
	tr.make("other.db", "ephemeral", 0)
	err := errors.Join(os.Symlink(tr.dir, links.path("var")), os.Symlink(db, links.path("current.db")))
	if _, statErr := os.Stat(links.path("var")); err != nil || statErr != nil {
		t.Skip("symbolic links need a privilege on Windows:", err)
	}
	t.Chdir(links.dir)
	for _, glob := range []string{"var/**/main.db", links.path("var/*/main.db"), "var/x[1]/main.db", "var/x[1]/m*", "var/x*", "current.db"} {
		if got := tr.gc(cleanup.GCOptions{Exclude: []string{glob}, DryRun: true}); len(got) != 1 || got["other.db"] == "" {
			t.Errorf("%s: found %v", glob, got)
		}
	}
}

func TestExcludeHoldsInEachFormOfAWindowsPath(t *testing.T) {
	if runtime.GOOS != "windows" {
		t.Skip("only Windows has drives")
	}
	tr := newTree(t)
	db := tr.make("sub/main.db", "ephemeral", 0)
	t.Chdir(tr.dir)
	for _, glob := range []string{db[2:], db[:2] + `sub\m*`, `\\?\` + db} {
		tr.wantGC(cleanup.GCOptions{Exclude: []string{glob}}, causes{})
	}
	if _, err := cleanup.GC(t.Context(), []string{tr.path("*.db")}, cleanup.GCOptions{}); !strings.Contains(fmt.Sprint(err), "wildcards") {
		t.Fatal(err)
	}
}

func TestWalkFollowsNoLinkBelowARoot(t *testing.T) {
	tr, outside := newTree(t), newTree(t)
	db := outside.make("a.db", "ephemeral", 0)
	testdb.Must(t, testdb.Write(tr.path("b.db")))
	err := errors.Join(os.Symlink(outside.dir, tr.path("dir")), os.Symlink(db, tr.path("a.db")), os.Symlink(db+"-owner", tr.path("b.db-owner")))
	if err != nil || runtime.GOOS == "windows" {
		t.Skip("symbolic links need a privilege on Windows:", err)
	}
	tr.wantGC(everything, causes{"b.db": "older-than"})
	tr.wantFiles("a.db b.db-owner dir")
	outside.wantFiles("a.db a.db-owner")
}

func TestBadInputRemovesNothing(t *testing.T) {
	tr := newTree(t)
	db := tr.make("a.db", "ephemeral", 0, "-wal")
	for want, c := range map[string]struct {
		paths   []string
		options cleanup.GCOptions
	}{
		"missing":         {[]string{tr.dir, tr.path("missing")}, plain},
		"empty":           {[]string{tr.dir, ""}, plain},
		"part of":         {[]string{db + "-wal"}, plain},
		"exclude pattern": {[]string{tr.dir}, cleanup.GCOptions{Exclude: []string{"["}}},
		"negative":        {[]string{tr.dir}, cleanup.GCOptions{OlderThan: new(-day)}},
	} {
		if _, err := cleanup.GC(t.Context(), c.paths, c.options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want an error with %q", err, want)
		}
	}
	tr.wantFiles("a.db a.db-owner a.db-wal")
	report, err := cleanup.GC(t.Context(), []string{db, db + "-wal", db + "-owner", tr.dir, tr.dir}, plain)
	if err != nil || len(report.Databases) != 1 || report.Databases[0].Action != cleanup.Removed {
		t.Fatalf("paths that overlap: %+v, %v", report, err)
	}
}

func TestCancellationStopsBetweenDatabases(t *testing.T) {
	tr := newTree(t)
	for i := range 40 {
		tr.make(fmt.Sprint(i, "/a.db"), "ephemeral", 0)
	}
	ctx, cancel := context.WithCancel(t.Context())
	report, err := cleanup.GC(ctx, []string{tr.dir}, cleanup.GCOptions{Progress: func(int) { cancel() }})
	removed, _ := report.Total(cleanup.Removed)
	if left := len(testdb.Files(t, tr.dir)); !errors.Is(err, context.Canceled) || removed == 40 || left != 2*(40-removed) {
		t.Fatalf("%v; %d removed and %d files left", err, removed, left)
	}
}

func TestLifetimeSetByHandOutlastsOpens(t *testing.T) {
	tr := newTree(t)
	db := tr.make("a.db", "", 0)
	for _, c := range []struct{ set, want string }{{"30d", "30d"}, {"keep", "keep"}, {"none", "none"}, {"", "ephemeral"}} {
		var chosen *cleanup.Lifetime
		if l, err := cleanup.ParseLifetime(c.set); err == nil {
			chosen = &l
		}
		testdb.Must(t, cleanup.SetLifetime(t.Context(), db, chosen))
		testdb.Must(t, testdb.Make(db, "ephemeral"))
		if got := tr.describe("a.db").Lifetime.String(); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
	tr.write("notes.txt", "text")
	if err := cleanup.SetLifetime(t.Context(), tr.path("notes.txt"), new(cleanup.Lifetime)); err == nil {
		t.Error("a text file was given a lifetime")
	}
}

func TestGCRemovesOnlyWhatWasConfirmed(t *testing.T) {
	tr := newTree(t)
	tr.make("shown.db", "none", day)
	options := everything
	options.Confirm = func(plan *cleanup.Report) bool {
		tr.make("late.db", "none", day)
		return len(plan.Databases) == 1
	}
	tr.gc(options)
	tr.wantFiles("late.db late.db-owner")
}
