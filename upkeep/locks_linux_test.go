package upkeep_test

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/upkeep"
)

// C SQLite's locks end when its process closes any descriptor of the file.
func TestUpkeepCostsTheCallerNoPOSIXLock(t *testing.T) {
	for _, mode := range []string{"delete", "persist"} { // which is copied without the engine, and with it
		t.Run(mode, func(t *testing.T) {
			dir, db := newDB(t)
			create(t, db+"?_journal_mode="+mode, "old")
			file, err := os.Open(db)
			must(t, err)
			defer file.Close()
			reader := unix.Flock_t{Type: unix.F_RDLCK, Start: 0x40000002, Len: 510}
			must(t, unix.FcntlFlock(file.Fd(), unix.F_SETLK, &reader))

			_, err = upkeep.Backup(t.Context(), db, filepath.Join(dir, "b.db"), upkeep.BackupOptions{})
			must(t, err)
			_, err = upkeep.Restore(t.Context(), db, filepath.Join(dir, "c.db"), cleanup.CheckOptions{})
			must(t, err)
			_, err = upkeep.Compact(t.Context(), []string{dir}, upkeep.CompactOptions{Vacuum: true})
			must(t, err)
			_, err = cleanup.Move(t.Context(), db, filepath.Join(dir, "d.db"), cleanup.CheckOptions{})
			wantError(t, err, "in use")

			reader.Type = unix.F_WRLCK
			must(t, unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &reader))
			if int(reader.Pid) != os.Getpid() {
				t.Errorf("the lock is gone: %+v", reader)
			}
		})
	}
}
