// Package engine_test is apart because the engine's driver and mattn's both
// register the name "sqlite3".
package engine_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3/driver"

	"github.com/ownerdb/ownerdb/ownerdb/compat/internal/readback"
)

func TestReadBack(t *testing.T) {
	readback.Run(t, "sqlite3", "ownerdb", "_pragma=journal_mode(wal)", 1)
	readback.Run(t, "ownerdb", "sqlite3", "", 1)
	for format, precision := range map[string]time.Duration{
		"auto": 1, "rfc3339": 1, "sqlite": time.Second, "julianday": time.Millisecond, "unixepoch": time.Second,
		"unixepoch_frac": time.Millisecond, "unixepoch_milli": time.Millisecond, "unixepoch_micro": time.Microsecond,
		"unixepoch_nano": 1, "2006-01-02T15:04:05.000": time.Millisecond,
	} {
		readback.Run(t, "sqlite3", "ownerdb", "_timefmt="+format, precision)
		readback.SameText(t, "sqlite3", "_timefmt="+format)
	}
}

func TestCodeThatUsesRawStillWorks(t *testing.T) {
	conn, err := readback.Open(t, "ownerdb", filepath.Join(t.TempDir(), "app.db")).Conn(t.Context())
	readback.Check(t, err)
	defer conn.Close()
	readback.Check(t, conn.Raw(func(c any) error {
		return c.(driver.Conn).Raw().Exec("CREATE VIRTUAL TABLE f USING fts5(body)")
	}))
}
