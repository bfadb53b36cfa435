//go:build linux

package cleanbench

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/ownerdb/ownerdb/benchmarks/internal/race"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
)

// Backup prints the ratios of "ownerdb backup" to the sqlite3 shell's .backup, and its peak memory.
func Backup(w io.Writer, quick bool) error {
	s, err := newStage()
	defer s.close()
	if err != nil {
		return err
	}
	b, megabytes := &bench{stage: s, n: 1000, rounds: 5}, 1000
	if quick {
		b.n, b.rounds, megabytes = 10, 1, 10
	}
	b.table.Title = "backup"
	if err = b.backupLarge(megabytes); err == nil {
		err = b.backupMany()
	}
	return errors.Join(err, b.table.Print(w))
}

// fill is SQL that adds rows of 1,000 bytes.
func fill(rows int) string {
	return fmt.Sprintf(`CREATE TABLE IF NOT EXISTS t(x);
		WITH s(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM s WHERE i < %d) INSERT INTO t SELECT randomblob(1000) FROM s;`, rows)
}

func shell(args ...string) error {
	if out, err := exec.Command("sqlite3", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("sqlite3: %w: %s", err, out)
	}
	return nil
}

// raceBackups times ours against the peer. Each starts with an empty folder for the copies and nothing left to sync.
func (b *bench) raceBackups(work, source string, peer race.Contestant, target race.Target) error {
	ours := program("CLI", ok, b.cli, "backup", source, b.copies())
	ours.Before, peer.Before = b.clearCopies, b.clearCopies
	times, err := race.Run(race.Plan{Rounds: b.rounds, Ops: 1}, ours, peer)
	if err == nil {
		b.table.Add(work, times[ours.Name], times[peer.Name], target)
	}
	return err
}

func (b *bench) copies() string { return filepath.Join(b.dir, "copies") }

func (b *bench) clearCopies() error {
	defer syscall.Sync()
	return errors.Join(os.RemoveAll(b.copies()), os.Mkdir(b.copies(), 0o755))
}

func (b *bench) backupLarge(megabytes int) error {
	db := filepath.Join(b.dir, "large.db")
	defer os.Remove(db)
	grown := 0
	for _, size := range []int{megabytes / 10, megabytes} {
		if err := errors.Join(shell(db, "PRAGMA journal_mode=OFF;"+fill((size-grown)*1000)), b.clearCopies()); err != nil {
			return err
		}
		grown = size
		peak, err := peakOfBackup(b.cli, db, b.copies())
		if err != nil {
			return err
		}
		b.table.AddFigure(fmt.Sprintf("peak memory, %d MB", size), fmt.Sprintf("%.1f MB", float64(peak)/1e6), "", "")
	}
	peer := program(".backup", ok, "sqlite3", db, fmt.Sprintf(".backup %q", filepath.Join(b.copies(), "large.db")))
	if err := b.raceBackups(fmt.Sprintf("%d MB, closed", megabytes), db, peer, race.Faster(1)); err != nil {
		return err
	}
	// The shell stays, with 2 MB of commits in its WAL.
	defer b.dismiss(0)
	live := exec.Command("sqlite3", "-cmd", "PRAGMA journal_mode=WAL;"+fill(2000)+"SELECT 'ready';", db)
	out, err := live.StdoutPipe()
	if err = errors.Join(err, b.start(live)); err == nil {
		_, err = io.ReadFull(out, make([]byte, len("wal\nready\n")))
	}
	if err != nil {
		return err
	}
	return b.raceBackups(fmt.Sprintf("%d MB, open, with a WAL", megabytes), db, peer, race.Faster(1))
}

// peakOfBackup follows the high-water mark while a backup runs.
func peakOfBackup(cli, source, dest string) (peak int, err error) {
	cmd := exec.Command(cli, "backup", source, dest)
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	for now := highWater(cmd.Process.Pid); now > 0; now = highWater(cmd.Process.Pid) {
		peak = now
		time.Sleep(time.Millisecond)
	}
	return peak, cmd.Wait()
}

func (b *bench) backupMany() error {
	dir := filepath.Join(b.dir, "many")
	first := filepath.Join(dir, "0.db")
	if err := errors.Join(os.Mkdir(dir, 0o755), shell(first, "PRAGMA journal_mode=WAL;"+fill(50))); err != nil {
		return err
	}
	data, err := os.ReadFile(first)
	for i := 0; i < b.n && err == nil; i++ {
		path := filepath.Join(dir, fmt.Sprint(i, ".db"))
		if err = os.WriteFile(path, data, 0o644); err == nil {
			err = testdb.Make(path, "14d")
		}
	}
	if err != nil {
		return err
	}
	const loop = `for f in "$0"/*.db; do sqlite3 "$f" ".backup '$1/${f##*/}'" || exit; done`
	peer := program("a loop over .backup", ok, "sh", "-c", loop, dir, b.copies())
	return b.raceBackups(fmt.Sprintf("%d of %d kB", b.n, len(data)/1000), dir, peer, race.Faster(5))
}
