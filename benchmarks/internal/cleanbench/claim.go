//go:build linux

package cleanbench

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"

	"github.com/ownerdb/ownerdb/benchmarks/internal/race"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/vfs"
)

// Claim prints what a claim and its release cost, beside a lock file and a pid file.
func Claim(w io.Writer, quick bool) error {
	dir, err := os.MkdirTemp("", "ownerdb-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	db, plan := filepath.Join(dir, "app.db"), race.Plan{Rounds: 41, Ops: 200}
	if quick {
		plan = race.Plan{Rounds: 1, Ops: 1}
	}
	if err := testdb.Write(db); err != nil {
		return err
	}
	times, err := race.Run(plan,
		race.Contestant{Name: "ownerdb", Run: race.Each(func() error {
			owner, err := vfs.NewOwner(nil, vfs.Options{Label: "web", Lifetime: "14d"})
			if err != nil {
				return err
			}
			return errors.Join(owner.Hold(context.Background(), db, false), owner.Close())
		})},
		race.Contestant{Name: "gofrs/flock", Run: race.Each(func() error {
			lock := flock.New(db + ".lock")
			return errors.Join(lock.RLock(), lock.Unlock())
		})},
		race.Contestant{Name: "pid file", Run: race.Each(func() error {
			return errors.Join(os.WriteFile(db+".pid", []byte(strconv.Itoa(os.Getpid())), 0o644), os.Remove(db+".pid"))
		})})
	if err != nil {
		return err
	}
	table := race.Table{Title: "claim and release, once for each pool"}
	for _, peer := range []string{"gofrs/flock", "pid file"} {
		table.Add("claim and release", times["ownerdb"], times[peer], race.Target{})
	}
	return table.Print(w)
}
