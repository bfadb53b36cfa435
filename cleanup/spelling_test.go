package cleanup_test

import (
	"errors"
	"os"
	"testing"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/claim"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/owner"
)

// eachSpelling makes a database under one spelling, whose WAL and sidecar were made under the other.
func eachSpelling(t *testing.T, test func(tr tree, stored, typed string)) {
	for name, pair := range map[string][2]string{"case": {"App.db", "app.db"}, "normalisation": {"cafe\u0301.db", "caf\u00e9.db"}} {
		t.Run(name, func(t *testing.T) {
			tr, stored, typed := newTree(t), "Data/"+pair[0], "Data/"+pair[1]
			tr.make(typed, "14d", 0, "-wal")
			testdb.Must(t, os.Rename(tr.path(typed), tr.path("between")))
			testdb.Must(t, os.Rename(tr.path("between"), tr.path(stored)))
			if _, err := osfile.Anywhere.Stat(tr.path(typed)); err != nil {
				t.Skip("this file system tells the two apart")
			}
			test(tr, stored, typed)
		})
	}
}

func TestSpellingsOfANameAreOneDatabase(t *testing.T) {
	eachSpelling(t, func(tr tree, stored, _ string) {
		tr.wantGC(plain, causes{stored: cleanup.CauseNotExpired})
		_, err := cleanup.Uninstall(tr.Context(), []string{tr.dir}, cleanup.UninstallOptions{})
		testdb.Must(tr, err)
		if _, err := os.Stat(tr.dir); err == nil {
			tr.Fatal("left:", testdb.Files(tr, tr.dir))
		}
	})
}

func TestPathsInSeveralSpellingsAreOneDatabase(t *testing.T) {
	eachSpelling(t, func(tr tree, stored, typed string) {
		tr.write("stay", "")
		paths := []string{tr.path(stored), tr.path(typed), tr.path(typed + "-wal"), tr.path("Data")}
		report, err := cleanup.Uninstall(tr.Context(), paths, cleanup.UninstallOptions{})
		if err != nil || len(report.Databases) != 1 {
			tr.Fatalf("%+v, %v", report, err)
		}
		tr.wantFiles("stay")
	})
}

func TestExclusionHoldsInAnySpelling(t *testing.T) {
	eachSpelling(t, func(tr tree, _, typed string) {
		for _, glob := range []string{typed, "DATA", "*.DB"} {
			options := everything
			options.Exclude = []string{glob}
			tr.wantGC(options, causes{})
		}
	})
}

func TestFenceOnAMissingNameHoldsInAnySpelling(t *testing.T) {
	if !osfile.MacOS {
		t.Skip("only macOS ignores normalisation")
	}
	tr := newTree(t)
	guard, err := cleanup.Fence(t.Context(), []string{tr.path("Cafe\u0301.db")}, cleanup.CheckOptions{MissingOK: true})
	testdb.Must(t, err)
	defer guard.Release()
	_, err = claim.Take(t.Context(), tr.path("caf\u00e9.db"), claim.Request{MayBeMissing: true})
	if _, fenced := errors.AsType[*owner.FencedError](err); !fenced {
		t.Fatal(err)
	}
}

// Under the likemacos tag this is a volume that tells case apart, since both names exist.
func TestNamesThatTheVolumeTellsApartStayApart(t *testing.T) {
	tr := newTree(t)
	tr.write("APP.db", "")
	if _, err := os.Stat(tr.path("app.db")); err == nil {
		t.Skip("this file system ignores case")
	}
	testdb.Must(t, os.Remove(tr.path("APP.db")))
	for name, lifetime := range map[string]string{"APP.db": "keep", "app.db": "14d"} {
		tr.make("new", lifetime, 0)
		testdb.Must(t, os.Rename(tr.path("new"), tr.path(name)))
		testdb.Must(t, os.Rename(tr.path("new-owner"), tr.path(name+"-owner")))
	}
	report, err := cleanup.Inspect(t.Context(), []string{tr.path("APP.db"), tr.path("app.db"), tr.dir}, cleanup.Options{})
	if err != nil || len(report.Databases) != 2 || report.Databases[0].Lifetime == report.Databases[1].Lifetime {
		t.Fatalf("%+v, %v", report, err)
	}
}
