package claim_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ownerdb/ownerdb/internal/claim"
	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/internal/test/testproc"
	"github.com/ownerdb/ownerdb/owner"
)

func TestMain(m *testing.M) { testproc.Main(m, testdb.Parts) }

func newDB(t *testing.T) string { return filepath.Join(testdb.Dir(t), "a.db") }

func take(t *testing.T, db, life string, request claim.Request) *claim.Claim {
	t.Helper()
	c, err := testdb.Claim(db, life, request)
	testdb.Must(t, err)
	t.Cleanup(c.Release)
	return c
}

func view(t *testing.T, db string) sidecar.View {
	t.Helper()
	v, err := sidecar.Test(t.Context(), osfile.Anywhere, db)
	testdb.Must(t, err)
	return v
}

func TestClaimIsSeenUntilItsProcessDies(t *testing.T) {
	db := newDB(t)
	child := testdb.Start(t, "owner", db, "14d", "web")
	if v := view(t, db); !v.Held || len(v.Stamps) != 1 || v.Stamps[0].PID != child.PID() || v.Stamps[0].Label != "web" {
		t.Fatalf("%+v", v)
	}
	child.Kill()
	if v := view(t, db); v.Held || v.Stamps != nil || !v.Header.Open {
		t.Fatalf("%+v", v)
	}
	testdb.Must(t, testdb.Make(db, "14d"))
	if v := view(t, db); v.Header.Open || v.Header.Closed == 0 || v.Size != 1536 {
		t.Fatalf("the next owner should reuse the slot and seal: %+v", v)
	}
}

func TestManyClaimsKeepTheSidecarDense(t *testing.T) {
	db := newDB(t)
	var claims []*claim.Claim
	for i := range 400 {
		if claims = append(claims, take(t, db, "none", claim.Request{})); i >= 50 {
			claims[i-50].Release()
		}
	}
	if v := view(t, db); len(v.Stamps) != 50 || v.Size > 150*512 {
		t.Fatalf("%d stamps in %d bytes", len(v.Stamps), v.Size)
	}
}

func TestWhoChangesALifetime(t *testing.T) {
	for _, c := range []struct {
		before, asks, want string
		role               sidecar.Role
	}{
		{"ephemeral", "none", "none", sidecar.RoleOwner},
		{"14d", "none", "none", sidecar.RoleOwner},
		{"14d", "ephemeral", "ephemeral", sidecar.RoleOwner},
		{"keep", "ephemeral", "keep", sidecar.RoleOwner},
		{"keep", "none", "keep", sidecar.RoleOwner},
		{"14d", "ephemeral", "14d", sidecar.RoleGuest},
	} {
		db := newDB(t)
		testdb.Must(t, testdb.Make(db, c.before))
		take(t, db, c.asks, claim.Request{Role: c.role, Label: "maker"}).Release()
		if got := view(t, db).Header.Lifetime.String(); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestSingleton(t *testing.T) {
	db := newDB(t)
	first := take(t, db, "keep", claim.Request{Singleton: true, Label: "first"})
	take(t, db, "none", claim.Request{}).Release()
	_, err := testdb.Claim(db, "none", claim.Request{Singleton: true})
	if e, ok := errors.AsType[*owner.SingletonError](err); !ok || e.Holder.Label != "first" || e.Holder.PID != os.Getpid() {
		t.Fatalf("second singleton: %v", err)
	}
	testdb.Must(t, osfile.Anywhere.Remove(db+sidecar.Suffix))
	if _, err := testdb.Claim(db, "none", claim.Request{Singleton: true}); !errors.As(err, new(*owner.SingletonError)) {
		t.Fatalf("second singleton after the sidecar was deleted: %v", err)
	}
	if files := testdb.Files(t, filepath.Dir(db)); slices.Contains(files, "a.db-owner") {
		t.Fatalf("the failed open left %v", files)
	}
	first.Release()
	take(t, db, "none", claim.Request{Singleton: true})
}

func TestFenceAndClaimExcludeEachOther(t *testing.T) {
	db := newDB(t)
	held := take(t, db, "none", claim.Request{})
	if _, err := sidecar.Raise(t.Context(), osfile.Anywhere, db, sidecar.RoleFence, "x"); !errors.Is(err, osfile.ErrBusy) {
		t.Fatalf("fence beside a claim: %v", err)
	}
	held.Release()
	fence, err := sidecar.Raise(t.Context(), osfile.Anywhere, db, sidecar.RoleFence, "upgrade")
	testdb.Must(t, err)
	defer fence.Release()
	_, err = testdb.Claim(db, "none", claim.Request{})
	if e, ok := errors.AsType[*owner.FencedError](err); !ok || e.Holder.Label != "upgrade" {
		t.Fatalf("claim beside a fence: %v", err)
	}
}

func TestClaimWritesNothingOverWhatItCannotRead(t *testing.T) {
	for name, spoil := range map[string]func(db string) error{
		"foreign": func(db string) error { return os.WriteFile(db+sidecar.Suffix, []byte("alice"), 0o644) },
		"newer":   func(db string) error { return testdb.Edit(db, 0, func(b []byte) { b[8] = 2 }) },
	} {
		t.Run(name, func(t *testing.T) {
			db := newDB(t)
			testdb.Must(t, testdb.Make(db, "none"))
			testdb.Must(t, spoil(db))
			before, _ := os.ReadFile(db + sidecar.Suffix)
			c := take(t, db, "none", claim.Request{})
			if held := view(t, db).Held; held != (name == "newer") {
				t.Errorf("held: %v", held)
			}
			c.Release()
			if err := testdb.Make(db, "keep"); err == nil || !strings.Contains(err.Error(), "cannot record the lifetime") {
				t.Errorf("a lifetime that cannot be recorded: %v", err)
			}
			if after, _ := os.ReadFile(db + sidecar.Suffix); !bytes.Equal(before, after) {
				t.Error("the file was changed")
			}
		})
	}
}

func TestStampFromAnotherKernelIsLeftAlone(t *testing.T) {
	db := newDB(t)
	testdb.Must(t, testdb.Make(db, "none"))
	testdb.Must(t, testdb.Edit(db, 0, func(b []byte) { b[12] |= 16 }))
	testdb.Must(t, testdb.Edit(db, 2, func(b []byte) {
		b[1], b[48] = 8, ^b[48]
		binary.LittleEndian.PutUint64(b[80:], 0)
	}))
	take(t, db, "none", claim.Request{Label: "local"}).Release()
	if v := view(t, db); v.Elsewhere == nil || v.Elsewhere.Label != "maker" {
		t.Fatalf("%+v", v)
	}
}

func TestAbandonTakesBackOnlyItsOwn(t *testing.T) {
	db := newDB(t)
	take(t, db, "ephemeral", claim.Request{}).Abandon()
	if v := view(t, db); v.Content != sidecar.Absent {
		t.Fatalf("%+v", v)
	}
	failing := take(t, db, "ephemeral", claim.Request{})
	testdb.Must(t, testdb.Make(db, "keep"))
	failing.Abandon()
	if v := view(t, db); v.Header.Lifetime.Kind != lifetime.Keep {
		t.Fatalf("%+v", v)
	}
}

func TestGoldenSidecarIsClaimedInPlace(t *testing.T) {
	db := newDB(t)
	data, err := os.ReadFile("../../testdata/format1.db-owner")
	testdb.Must(t, err)
	testdb.Must(t, os.WriteFile(db+sidecar.Suffix, data, 0o644))
	take(t, db, "none", claim.Request{Label: "new"})
	if v := view(t, db); v.Header.Edits != 4 || len(v.Stamps) != 1 || v.Stamps[0].Label != "new" {
		t.Fatalf("%+v", v)
	}
}
