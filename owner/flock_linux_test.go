//go:build !likemacos

package owner_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/owner"
)

// While the program has the file open, a claim's own descriptor outlasts the claim, and serves the next one.
func TestAClaimHasAFlockExactlyUntilItsRelease(t *testing.T) {
	db := filepath.Join(testdb.Dir(t), "a.db")
	f, err := os.Create(db)
	testdb.Must(t, err)
	defer f.Close()
	free := func() bool {
		defer syscall.Flock(int(f.Fd()), syscall.LOCK_UN) //nolint:errcheck // it cannot fail
		return syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
	}
	for range 2 {
		claim := own(t, db, owner.Options{})
		during := free()
		claim.Release()
		if during || !free() {
			t.Errorf("free during the claim: %v, and after it: %v", during, free())
		}
	}
}
