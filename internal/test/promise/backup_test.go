package promise

import (
	"path/filepath"
	"strings"
	"testing"
)

// A backup that needs no WAL must not take one that has started over, nor miss one that a newcomer has made.
func TestBackupWhileTheWALChanges(t *testing.T) {
	t.Parallel()
	each(t, []string{"draft.writing", "backup.reading", "backup.copied", "backup.logged"}, func(t *testing.T, step string) {
		dir, db := newDB(t)
		server := start(t, owner(db))
		ask(server, walAndRow+"; PRAGMA wal_checkpoint(PASSIVE)")
		if step == "draft.writing" {
			server.Finish()
		}
		backup := pause(t, step, ownerdb("backup", db, filepath.Join(dir, "copy.db")))
		if step == "draft.writing" {
			server = start(t, owner(db))
		}
		ask(server, "exec BEGIN; UPDATE t SET x = 'new'; CREATE TABLE u AS SELECT zeroblob(99999); COMMIT; PRAGMA wal_checkpoint(PASSIVE)")
		if backup.Send(""); backup.Wait() != 0 {
			t.Fatal("the backup failed")
		}
		want := "new"
		if step == "backup.logged" {
			want = "old"
		}
		wantRows(t, want, filepath.Join(dir, "copy.db"))
	})
}

// Half of the old WAL, followed by frames of the new one, would turn the copy back to an earlier commit.
func TestBackupDropsAWALThatStartsOverWhileItIsCopied(t *testing.T) {
	t.Parallel()
	dir, db := newDB(t)
	server := start(t, owner(db+"?_synchronous=off"))
	churn := strings.Repeat("; UPDATE u SET y = randomblob(200000)", 10)
	ask(server, walAndRow+"; CREATE TABLE u AS SELECT 1 y"+churn+"; UPDATE t SET x = 'last'; PRAGMA wal_checkpoint(PASSIVE)")
	backup := pause(t, "draft.writing draft.writing", ownerdb("backup", db, filepath.Join(dir, "copy.db")))
	backup.Send("")
	backup.Expect("paused") // after the database, and the first piece of the WAL
	ask(server, "exec SELECT 1"+churn)
	if backup.Send(""); backup.Wait() != 0 {
		t.Fatal("the backup failed")
	}
	wantRows(t, "last", filepath.Join(dir, "copy.db"))
}
