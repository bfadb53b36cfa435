package compat

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	_ "github.com/mattn/go-sqlite3"
	_ "modernc.org/sqlite"

	"github.com/ownerdb/ownerdb/ownerdb/compat/internal/readback"
)

const mattn, modernc, ours = "sqlite3", "sqlite", "ownerdb"

func TestReadBack(t *testing.T) {
	for _, peer := range []string{mattn, modernc} {
		for _, keys := range []string{"", "_journal_mode=WAL"} {
			readback.Run(t, peer, ours, keys, 1)
			readback.Run(t, ours, peer, keys, 1)
		}
	}
	readback.SameText(t, mattn, "_loc=auto")
	for keys, precision := range map[string]time.Duration{
		"_time_format=sqlite":                          1,
		"_time_format=string_no_monotonic":             1,
		"_time_format=datetime&_timezone=UTC":          time.Second,
		"_time_integer_format=unix":                    time.Second,
		"_time_integer_format=unix_milli&_inttotime=1": time.Millisecond,
		"_time_integer_format=unix_micro":              time.Microsecond,
		"_time_integer_format=unix_nano":               1,
	} {
		readback.Run(t, modernc, ours, keys, precision)
		readback.SameText(t, modernc, keys)
	}
	readback.SameText(t, modernc, "_time_format=datetime")
	readback.SameText(t, modernc, "_time_format=sqlite&_timezone=Asia/Tokyo")
}

func TestOldAndNewTimesSortTogether(t *testing.T) {
	path := filepath.Join(t.TempDir(), "app.db")
	old, db := readback.Open(t, mattn, path), readback.Open(t, ours, path)
	start := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	at := func(i int) time.Time { return start.Add(time.Duration(i) * 250 * time.Millisecond) }
	for i := range 10 {
		writer := old
		if i%3 == 0 {
			writer = db
		}
		_, err := writer.Exec("CREATE TABLE IF NOT EXISTS t(i, at DATETIME); INSERT INTO t VALUES (?, ?)", i, at(i))
		readback.Check(t, err)
	}
	var order string
	readback.Check(t, db.QueryRow("SELECT group_concat(i, '' ORDER BY at DESC) FROM t WHERE at >= ?", at(1)).Scan(&order))
	if order != "987654321" {
		t.Errorf("got %s", order)
	}
}

// TestKeysDoWhatMattnsDo compares every setting after opening with each key.
func TestKeysDoWhatMattnsDo(t *testing.T) {
	settings := func(driver, keys string) (values []string) {
		db := readback.Open(t, driver, "file:"+filepath.ToSlash(filepath.Join(t.TempDir(), "app.db"))+"?_sync=1&"+keys)
		for _, pragma := range []string{
			"auto_vacuum", "busy_timeout", "cache_size", "foreign_keys", "ignore_check_constraints", "journal_mode",
			"locking_mode", "query_only", "recursive_triggers", "secure_delete", "synchronous", "trusted_schema", "writable_schema",
		} {
			values = append(values, show(db.Query("PRAGMA "+pragma)))
		}
		return append(values, show(db.Query("SELECT 'a' LIKE 'A'")))
	}
	for _, keys := range []string{
		"", "_auto_vacuum=FULL", "_vacuum=2&_journal=wal", "_busy_timeout=12", "_timeout=0", "_case_sensitive_like=on", "_cslike=No",
		"_foreign_keys=TRUE", "_fk=yes", "_ignore_check_constraints=1", "_journal_mode=Truncate", "_journal=off",
		"_locking_mode=exclusive", "_locking=NORMAL", "_mutex=full", "_query_only=1", "_recursive_triggers=1", "_rt=on",
		"_secure_delete=fast", "_secure_delete=on", "_synchronous=NORMAL", "_writable_schema=1", "_cache_size=-4000",
		"_stmt_cache_size=4", "_txlock=immediate", "mode=rwc&cache=private", "mode=memory&cache=shared", "_defer_fk=1",
	} {
		if got, want := settings(ours, keys), settings(mattn, keys); !slices.Equal(got, want) {
			t.Errorf("%s:\n got %q\nwant %q", keys, got, want)
		}
	}
}

func TestColumnTypesAreMattns(t *testing.T) {
	for _, declared := range []string{
		"", "INT", "integer", "UNSIGNED BIG INT", "POINT", "TEXT NOT NULL", "text(5)", "LONGTEXT", "CLOB", "VARCHAR(9)", "NCHAR(2)",
		"CHARACTER VARYING", "BLOB", "blob(4)", "LONGBLOB", "REAL", "FLOAT", "FLOAT8", "float(4)", "DOUBLE", "DOUBLE PRECISION", "NUMERIC",
		"NUMERIC(5,2)", "DECIMAL", "DECIMAL(5,2)", "BOOLEAN", "BOOL", "DATE", "datetime", "DATETIME(6)", "TIME", "TIMESTAMP",
		"Timestamp  With Time Zone", "TIMESTAMPTZ", "JSON", "UUID",
	} {
		query := "CREATE TABLE t(c " + declared + "); INSERT INTO t VALUES (1); SELECT c, c + 1 FROM t"
		got, want := show(readback.Open(t, ours, ":memory:").Query(query)), show(readback.Open(t, mattn, ":memory:").Query(query))
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", declared, got, want)
		}
	}
}
