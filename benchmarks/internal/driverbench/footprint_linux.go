package driverbench

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"

	"github.com/ownerdb/ownerdb/benchmarks/internal/race"
)

// footprintKey, in the environment, holds the job of a process that Footprint has started.
const footprintKey = "OWNERDB_BENCH_FOOTPRINT"

type footprintJob struct {
	Driver, Dir string
	Databases   int
}

type footprint struct{ Resident, Descriptors, Mappings float64 }

// Footprint prints what an open database costs a process that has thousands, each with a pool of its own
// that has read one row. Each driver is measured in a new process.
func Footprint(w io.Writer, quick bool) error {
	databases := 3000
	if quick {
		databases = 30
	}
	table := race.Table{Title: fmt.Sprintf("each of %d open databases", databases)}
	for _, journal := range []string{"wal", "delete"} {
		our, err := footprintOf("ownerdb", journal, databases)
		if err != nil {
			return err
		}
		their, err := footprintOf("sqlite3", journal, databases)
		if err != nil {
			return err
		}
		add := func(what, format string, a, b float64) {
			table.AddFigure(what+", journal_mode="+journal, fmt.Sprintf(format, a), "mattn", fmt.Sprintf(format, b))
		}
		add("resident memory", "%.0f kB", our.Resident/1024, their.Resident/1024)
		add("descriptors", "%.1f", our.Descriptors, their.Descriptors)
		add("mappings", "%.1f", our.Mappings, their.Mappings)
	}
	if err := timeOpening(&table, databases/10); err != nil {
		return err
	}
	return table.Print(w)
}

// timeOpening times a new pool, its first query and its close.
func timeOpening(table *race.Table, rounds int) error {
	return inTempDir(func(dir string) error {
		var contestants []race.Contestant
		for _, c := range contenders[:2] {
			path := filepath.Join(dir, c.name)
			if _, err := build(path, 10, "delete"); err != nil {
				return err
			}
			contestants = append(contestants, race.Contestant{Name: c.name, Run: race.Each(func() error {
				pool, err := newPool(c.driver)(path)
				if err != nil {
					return err
				}
				return pool.Close()
			})})
		}
		times, err := race.Run(race.Plan{Rounds: rounds, Ops: 1}, contestants...)
		if err == nil {
			table.Add("open, query once and close", times[ours], times["mattn"], race.Target{})
		}
		return err
	})
}

func footprintOf(driver, journal string, databases int) (each footprint, err error) {
	err = inTempDir(func(dir string) error {
		content, err := build(filepath.Join(dir, "seed"), 10, journal)
		for i := 0; i < databases && err == nil; i++ {
			err = os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), content, 0o600)
		}
		if err != nil {
			return err
		}
		job, _ := json.Marshal(footprintJob{driver, dir, databases})
		cmd := exec.Command("/proc/self/exe")
		cmd.Env, cmd.Stderr = append(os.Environ(), footprintKey+"="+string(job)), os.Stderr
		out, err := cmd.Output()
		if err != nil {
			return err
		}
		return json.Unmarshal(out, &each)
	})
	return each, err
}

// PlayFootprint does its job and exits, in a process that [Footprint] has started. In any other it returns.
func PlayFootprint() {
	var job footprintJob
	if json.Unmarshal([]byte(os.Getenv(footprintKey)), &job) != nil {
		return
	}
	if err := job.run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func (job footprintJob) run() error {
	before, err := measureSelf()
	pools := make([]*sql.DB, job.Databases) // left open until the process exits
	for i := 0; i < len(pools) && err == nil; i++ {
		if pools[i], err = sql.Open(job.Driver, filepath.Join(job.Dir, fmt.Sprint(i))); err == nil {
			err = newClient(pools[i], 10).point()
		}
	}
	if err != nil {
		return err
	}
	after, err := measureSelf()
	if err != nil {
		return err
	}
	n := float64(len(pools))
	return json.NewEncoder(os.Stdout).Encode(footprint{
		(after.Resident - before.Resident) / n, (after.Descriptors - before.Descriptors) / n, (after.Mappings - before.Mappings) / n,
	})
}

func measureSelf() (footprint, error) {
	debug.FreeOSMemory()
	statm, statmErr := os.ReadFile("/proc/self/statm")
	maps, mapsErr := os.ReadFile("/proc/self/maps")
	descriptors, fdErr := os.ReadDir("/proc/self/fd")
	var mapped, resident int
	_, scanErr := fmt.Sscan(string(statm), &mapped, &resident)
	return footprint{float64(resident * os.Getpagesize()), float64(len(descriptors)), float64(bytes.Count(maps, []byte("\n")))},
		errors.Join(statmErr, mapsErr, fdErr, scanErr)
}
