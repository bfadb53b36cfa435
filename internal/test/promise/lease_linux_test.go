//go:build !likemacos

package promise

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/ownerdb/ownerdb/internal/test/testproc"
)

// blockedOpener starts a C SQLite program and waits until its open is held up by gc's lease.
func blockedOpener(t *testing.T, gc *testproc.Child, db string) *testproc.Child {
	other := testproc.Start(t, python(t, db, ""))
	breaking := regexp.MustCompile(fmt.Sprintf(`LEASE +BREAKING +\w+ +%d `, gc.PID()))
	until(t, "the lease breaks", func() bool {
		locks, _ := os.ReadFile("/proc/locks")
		return breaking.Match(locks)
	})
	return other
}

func TestProgramThatOpensDuringARemovalKeepsItsDatabase(t *testing.T) {
	each(t, []string{"hold.judged", "remove.marked"}, func(t *testing.T, step string) {
		dir, db := newDB(t)
		closed(t, db+ephemeral)
		gc := pause(t, step, ownerdb("gc", dir))
		other := blockedOpener(t, gc, db)
		gc.Send("")
		wantText(t, gc.Rest(), "Removed nothing", pid(other))
		other.Expect("ready")
		wantFiles(t, dir, "a.db a.db-owner")
		ask(other, `SELECT x FROM t`)
	})
}

func TestDatabaseLeftAsideIsKeptWhileOpen(t *testing.T) {
	dir, db := newDB(t)
	closed(t, db+ephemeral)
	gc := pause(t, "remove.marked remove.aside", ownerdb("gc", dir))
	other := blockedOpener(t, gc, db)
	gc.Send("")
	gc.Expect("paused")
	gc.Kill()
	other.Expect("ready")
	exits(t, 0, sweepAll(dir))
	wantFiles(t, dir, "a.db-owner a.db-owner~0")
	wantOwners(t, db, other)
}
