package promise

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/ownerdb/ownerdb/internal/test/testdb"
)

// What others do between a command that was killed and its next run.

func TestFenceKilledWhileItFoldsKeepsTheWAL(t *testing.T) {
	t.Parallel()
	s := jobNamed("compact").stage(t)
	killAt(t, "engine.written", ownerdb("fence", s.db, "--", ownerdb().Path, "--version"))
	// There is no failpoint inside SQLite's checkpoint. Its first write shows like this.
	testdb.Must(t, os.Chtimes(s.db, time.Time{}, time.Now().Add(time.Second)))
	wantRows(t, "old", s.db)
}

func TestKilledMoveToAnotherDiskFinishesAfterOthers(t *testing.T) {
	t.Parallel()
	far := jobNamed("move far")
	each(t, []string{"draft.published draft.published draft.published", "move.arrived"}, func(t *testing.T, step string) {
		killed := func(t *testing.T) scene {
			s := far.stage(t)
			killAt(t, step, move(s))
			exits(t, 0, ownerdb("gc", s.from, s.to))
			return s
		}
		t.Run("gc", func(t *testing.T) { far.finish(t, killed(t)) })
		t.Run("a writer of the original", func(t *testing.T) {
			needBirthTimes(t)
			s := killed(t)
			write(t, s.db, "UPDATE t SET x = 'new'")
			exits(t, 0, move(s))
			wantFiles(t, s.from, "")
			wantFiles(t, s.to, "a.db a.db-owner")
			wantLifetime(t, s.target, "30d")
			wantRows(t, "new", s.target)
		})
		t.Run("a longer lifetime for the copy", func(t *testing.T) {
			s := killed(t)
			exits(t, 0, ownerdb("lifetime", s.target, "keep"))
			exits(t, 0, move(s))
			wantMoved("keep")(t, s)
		})
		t.Run("a writer of the copy", func(t *testing.T) {
			s := killed(t)
			write(t, s.target, "UPDATE t SET x = 'new'")
			wantText(t, exits(t, 1, move(s)), "already exists", "earlier move")
			wantRows(t, "old", s.db)
			wantRows(t, "new", s.target)
		})
	})
}

func needBirthTimes(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no birth time to trust, so an outdated copy is kept and the move refused")
	}
}

func TestMoveKilledWhileItRemovesAnOutdatedCopy(t *testing.T) {
	needBirthTimes(t)
	t.Parallel()
	far := jobNamed("move far")
	each(t, removeSteps, func(t *testing.T, step string) {
		s := far.stage(t)
		killAt(t, "move.arrived", move(s))
		write(t, s.db, "CREATE TABLE v(x)")
		killAt(t, step, move(s))
		far.finish(t, s)
	})
}

func TestKilledMoveOfAnUnmanagedDatabaseFinishesAfterGC(t *testing.T) {
	t.Parallel()
	from, db := newDB(t)
	to := farDir(t)
	write(t, db, "CREATE TABLE t(x); INSERT INTO t VALUES ('old')")
	killAt(t, "move.arrived", ownerdb("move", db, to))
	exits(t, 0, ownerdb("gc", from, to))
	exits(t, 0, ownerdb("move", db, to))
	wantFiles(t, from, "")
	wantFiles(t, to, "a.db")
}

func TestKilledCompactKeepsEphemeralUntilAStrangerWrites(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows lets a copy set the ctime back, so the lifetime lapses")
	}
	t.Parallel()
	each(t, []string{"maintain.done", "engine.written engine.written"}, func(t *testing.T, step string) {
		dir, db := newDB(t)
		server := start(t, owner(db+ephemeral))
		ask(server, walAndRow+"; CREATE TABLE u AS SELECT zeroblob(30000); DROP TABLE u")
		server.Kill()
		killAt(t, step, ownerdb("compact", "--vacuum", dir))
		wantLifetime(t, db, "ephemeral")
		time.Sleep(300 * time.Millisecond)
		if step == "maintain.done" {
			write(t, db, "UPDATE t SET x = 'new'")
			wantLifetime(t, db, "none")
		} else {
			exits(t, 0, ownerdb("compact", "--vacuum", dir))
			wantLifetime(t, db, "ephemeral")
		}
	})
}

func TestSecondBackupLeavesTheDraftOfAReadOnlyDatabaseAlone(t *testing.T) {
	t.Parallel()
	_, db := newDB(t)
	write(t, db, "CREATE TABLE t(x); INSERT INTO t VALUES ('old')")
	testdb.Must(t, os.Chmod(db, 0o444))
	target := filepath.Join(testdb.Dir(t), "a.db")
	first := pause(t, "draft.synced", ownerdb("backup", db, target))
	wantText(t, exits(t, 1, ownerdb("backup", db, target)), "another process is writing")
	first.Kill()
	exits(t, 0, ownerdb("backup", db, target))
	wantFiles(t, filepath.Dir(target), "a.db")
}
