package owner_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/owner"
)

func ExampleOwn() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	ctx, path := context.Background(), filepath.Join(dir, "app.db")

	claim, err := owner.Own(ctx, path, owner.Options{Label: "web", Lifetime: "14d"})
	if err != nil {
		log.Fatal(err)
	}
	defer claim.Release()
	// Open path with any driver here, and close it before the claim is released.

	d, _ := cleanup.Describe(ctx, path, cleanup.Options{})
	fmt.Println(d.State, d.Owners[0].Label, d.Lifetime)
	// Output: in-use web 14d
}

func own(t *testing.T, path string, options owner.Options) *owner.Claim {
	t.Helper()
	claim, err := owner.Own(t.Context(), path, options)
	testdb.Must(t, err)
	t.Cleanup(claim.Release)
	return claim
}

func TestWhatAnOwnerWritesIsItsOwn(t *testing.T) {
	dir := testdb.Dir(t)
	db := filepath.Join(dir, "a.db")
	claim := own(t, db, owner.Options{Lifetime: "ephemeral", Singleton: true, ReadyWithin: time.Hour})
	testdb.Must(t, testdb.Write(db))
	_, err := owner.Own(t.Context(), db, owner.Options{Singleton: true})
	if e, ok := errors.AsType[*owner.SingletonError](err); !ok || e.Holder.PID != os.Getpid() || e.Holder.Status != owner.Starting {
		t.Fatal(err)
	}
	testdb.Must(t, claim.Ready())
	report, err := cleanup.GC(t.Context(), []string{dir}, cleanup.GCOptions{States: true})
	if err != nil || report.Databases[0].Owners[0].Status != owner.Ready {
		t.Fatalf("%+v, %v", report, err)
	}
	claim.Release()
	if claim.Ready() == nil {
		t.Error("a released claim became ready")
	}
	_, err = cleanup.GC(t.Context(), []string{dir}, cleanup.GCOptions{})
	if left := testdb.Files(t, dir); err != nil || len(left) > 0 {
		t.Fatal(left, err)
	}
}

func TestOwnRefusesBadInputAndLeavesNothing(t *testing.T) {
	dir := testdb.Dir(t)
	t.Chdir(dir)
	testdb.Must(t, os.WriteFile("notes.db", []byte("text"), 0o644))
	for path, options := range map[string]owner.Options{
		"": {}, ":memory:": {}, "file:a.db?mode=rw": {}, dir: {}, "notes.db": {}, "no/folder.db": {},
		"lifetime.db": {Lifetime: "soon"}, "label.db": {Label: strings.Repeat("x", 129)}, "missing.db": {Guest: true},
	} {
		if _, err := owner.Own(t.Context(), path, options); err == nil {
			t.Errorf("%q was owned", path)
		}
	}
	if left := testdb.Files(t, dir); len(left) != 1 {
		t.Fatal(left)
	}
}

func TestClaimsBesideAConnectionLeaveNoPileOfDescriptors(t *testing.T) {
	db := filepath.Join(testdb.Dir(t), "a.db")
	connection, err := os.Create(db)
	testdb.Must(t, err)
	defer connection.Close()
	for range 200 {
		own(t, db, owner.Options{}).Release()
	}
	last := own(t, db, owner.Options{})
	time.Sleep(100 * time.Millisecond) // meanwhile no descriptor waits to be closed, so nothing looks at any
	last.Release()
	info, _ := osfile.Anywhere.Stat(db)
	count := func() int {
		open, _, err := osfile.Descriptors()
		testdb.Must(t, err)
		return len(open[info.ID])
	}
	if n := count(); n > 2 {
		t.Fatal(n, "descriptors")
	}
	connection.Close()
	for deadline := time.Now().Add(time.Minute); count() > 0; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("a descriptor stays open")
		}
	}
}

func TestKeysTakeTheValuesThatOtherKeysDo(t *testing.T) {
	for query, want := range map[string]*owner.Options{
		"_owner_singleton=t": {Singleton: true}, "_owner_guest=YES": {Guest: true}, "_owner_wait=0": {Wait: -1},
		"_owner_wait=&_owner_singleton=&_owner_guest=&_owner_lifetime=": {},
		"_owner_singleton=7up": nil, "_owner_wait=soon": nil, "_owner_label=x": nil, "_owner=a&_owner=b": nil,
	} {
		values, _ := url.ParseQuery(query)
		if got, err := owner.ParseOptions(values); (err != nil) != (want == nil) || want != nil && got != *want {
			t.Errorf("%s: %+v, %v", query, got, err)
		}
	}
}

func TestHolderIsSafeForATerminal(t *testing.T) {
	const nasty = "a\x1b[2J\n\r"
	h := owner.Holder{PID: 1, Label: nasty, Program: nasty, User: nasty, Host: nasty, OtherNamespace: true}
	if line := h.String(); strings.ContainsAny(line, "\x1b\n\r") {
		t.Fatalf("%q", line)
	}
}
