package promise

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
)

// firstRelease is the commit of the first release, whose programs run beside today's during an upgrade.
const firstRelease = "216bd87"

// released builds the command and the actor of the first release, and returns their folder.
func released(t *testing.T) string {
	need(t, "git", "go", "tar")
	dir := t.TempDir()
	archive := exec.Command("git", "archive", "-o", filepath.Join(dir, "source.tar"), firstRelease)
	archive.Dir = moduleRoot(t)
	if out, err := archive.CombinedOutput(); err != nil {
		t.Skipf("this copy lacks the project's history: %s", out)
	}
	for _, cmd := range []*exec.Cmd{
		exec.Command("tar", "-xf", "source.tar"),
		exec.Command("go", "build", "-o", "bin/", "./cmd/ownerdb", "./internal/promise/actor"),
	} {
		cmd.Dir = dir
		exits(t, 0, cmd)
	}
	return filepath.Join(dir, "bin")
}

func moduleRoot(t *testing.T) string {
	out := exits(t, 0, exec.Command("go", "env", "GOMOD"))
	return filepath.Dir(out)
}

func TestFirstReleaseAndTodayWorkSideBySide(t *testing.T) {
	t.Parallel()
	folder := released(t)
	old := func(cmd *exec.Cmd) *exec.Cmd {
		cmd.Path = filepath.Join(folder, filepath.Base(cmd.Path))
		return cmd
	}
	today := func(cmd *exec.Cmd) *exec.Cmd { return cmd }

	for name, pair := range map[string][2]func(*exec.Cmd) *exec.Cmd{"old owner": {old, today}, "new owner": {today, old}} {
		writer, reader := pair[0], pair[1]
		each(t, []string{name + " ephemeral", name + " 14d", name + " keep"}, func(t *testing.T, test string) {
			lifetime := test[len(name)+1:]
			dir, db := newDB(t)
			server := start(t, writer(owner(db+"?_owner=web&_owner_singleton=1&_owner_lifetime="+lifetime)))
			ask(server, walAndRow)
			d := only(t, 0, reader(ownerdb("gc", dir)))
			if len(d.Owners) != 1 || d.Owners[0].PID != server.PID() || d.Owners[0].Label != "web" || d.Lifetime.String() != lifetime {
				t.Fatalf("%+v", d)
			}
			wantText(t, exits(t, 1, reader(owner(db+"?_owner_singleton=1"))), "web ("+pid(server))
			server.Finish()
			if d := only(t, 0, reader(ownerdb("gc", dir))); d.Lifetime.String() != lifetime || (d.Action == cleanup.Removed) != (lifetime == "ephemeral") {
				t.Fatalf("%+v", d)
			}
		})
		_, db := newDB(t)
		closed(t, db+"?_owner_guest=1")
		exits(t, 0, writer(ownerdb("lifetime", db, "30d")))
		start(t, reader(owner(db+ephemeral))).Finish()
		wantText(t, exits(t, 0, reader(ownerdb("lifetime", db))), "30d")
	}

	t.Run("an old owner's lifetime is not shortened", func(t *testing.T) {
		_, db := newDB(t)
		start(t, old(owner(db+"?_owner=web&_owner_lifetime=14d"))).Finish()
		start(t, owner(db+"?_owner=job&_owner_lifetime=1d")).Finish()
		wantText(t, exits(t, 0, ownerdb("lifetime", db)), "14d")
		start(t, owner(db+"?_owner=web&_owner_lifetime=2d")).Finish()
		wantText(t, exits(t, 0, ownerdb("lifetime", db)), "2d")
	})
	t.Run("an old visitor does not doom a new server's database", func(t *testing.T) {
		dir, db := newDB(t)
		server := start(t, owner(db+"?_owner=web&_owner_lifetime=14d"))
		start(t, old(owner(db+ephemeral))).Finish()
		start(t, owner(db+"?mode=ro")).Finish()
		server.Finish()
		exits(t, 0, old(ownerdb("gc", dir)))
		wantFiles(t, dir, "a.db a.db-owner")
	})
	t.Run("an old gc does not hand a lifetime to the wrong owner", func(t *testing.T) {
		dir, db := newDB(t)
		closed(t, db+"?_owner=web&_owner_lifetime=14d")
		start(t, owner(db+ephemeral)).Kill()
		exits(t, 0, old(ownerdb("gc", dir)))
		start(t, owner(db+ephemeral)).Finish()
		wantText(t, exits(t, 0, ownerdb("lifetime", db)), "14d")
	})
	t.Run("a restore is noticed after an old owner", func(t *testing.T) {
		dir, db := newDB(t)
		start(t, old(owner(db+ephemeral))).Finish()
		until(t, "the file system's clock passes the close", func() bool {
			testdb.Must(t, testdb.Write(db))
			testdb.Must(t, testdb.SetModified(db, year))
			return only(t, 0, ownerdb("status", dir)).Lapsed != ""
		})
	})
}
