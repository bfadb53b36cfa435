package compat

import (
	"database/sql"
	"math"
	"strings"
	"time"

	"pgregory.net/rapid"
)

// The generated programs stay clear of what docs/switching.md lists as
// different from mattn: a blob under LIKE, text that is no time in a date
// column, a pragma or a script given to Prepare, $N out of order, and carrying
// on in a transaction that an error has rolled back.

// A step is one call, which both drivers make.
type step struct {
	Call  string // exec, query, prepared, nested, other, begin, commit or rollback
	SQL   string
	Args  []any
	Limit int // rows to read before closing
}

const schema = `
CREATE TABLE t(id INTEGER PRIMARY KEY, v, s TEXT UNIQUE, b BLOB, ok BOOLEAN, at DATETIME, n NUMERIC CHECK (n IS NOT 13));
CREATE TABLE child(t REFERENCES t ON DELETE CASCADE, v);
CREATE VIEW w AS SELECT id, at FROM t;
INSERT INTO t(v, s, at) VALUES (1, 'a', '2024-01-01'), (2.5, 'A', 1700000000), (NULL, 'b', NULL);
INSERT INTO child VALUES (1, 'x'), (2, 'y');`

func anyOf[T any](g *rapid.Generator[T]) *rapid.Generator[any] { return g.AsAny() }

var (
	ids   = anyOf(rapid.IntRange(0, 6))
	times = anyOf(rapid.Custom(func(t *rapid.T) time.Time {
		nanos := rapid.SampledFrom([]int64{0, 1, 5e8, 123456789}).Draw(t, "nanos")
		zone := time.FixedZone("Z", rapid.IntRange(-48, 56).Draw(t, "zone")*900)
		return time.Unix(rapid.Int64Range(-6e10, 25e10).Draw(t, "seconds"), nanos).In(zone)
	}))
	dates = rapid.OneOf(times, anyOf(rapid.Int64Range(-2e12, 2e12)), rapid.SampledFrom([]any{
		nil, "", 1.5, []byte("2024-01-02"), "2024-01-02", "2024-01-02T03:04", "2024-01-02 03:04:05", "2024-01-02T03:04:05.678Z",
	}))
	values = rapid.OneOf(
		ids, times, anyOf(rapid.Int64()), anyOf(rapid.Bool()), anyOf(rapid.String()), anyOf(rapid.SliceOf(rapid.Byte())),
		anyOf(rapid.Float32()), anyOf(rapid.Uint16()),
		rapid.SampledFrom([]any{
			nil, 13, "a", "a%", "", "a\x00b", "\xff", []byte(nil), []byte{}, math.NaN(), math.Inf(1), uint64(math.MaxUint64),
			sql.NullString{}, sql.NullInt64{Int64: 7, Valid: true}, (*int)(nil), struct{}{},
		}))
)

// A template is SQL with a letter for each parameter: i for an id, v for any
// value, d for one that suits a date column.
type template struct{ sql, params string }

var (
	writes = []template{
		{"INSERT INTO t(v, s, b, ok, at, n) VALUES (?, ?, ?, ?, ?, ?)", "vvvvdv"},
		{"INSERT OR REPLACE INTO t(id, v, at) VALUES (?, ?, ?)", "ivd"},
		{"INSERT INTO t(id, s) VALUES (?1, ?2) ON CONFLICT (id) DO UPDATE SET v = ?2", "iv"},
		{"INSERT INTO child(t, v) VALUES ($1, $2)", "iv"},
		{"UPDATE t SET v = :v, ok = :v WHERE id >= @id", "vi"},
		{"DELETE FROM t WHERE id = ?", "i"},
	}
	scripts = []template{
		{"INSERT INTO child(t, v) VALUES (?, ?); /* ; */ UPDATE t SET s = ? WHERE id = ?; -- done", "ivvi"},
		{"SAVEPOINT p; DELETE FROM child WHERE t > ?; ROLLBACK TO p; RELEASE p", "i"},
		{"DELETE FROM child WHERE t = ?; DELETE FROM nowhere", "i"},
		{" -- nothing", ""},
	}
	reads = []template{
		{"SELECT * FROM t ORDER BY id", ""},
		{"SELECT * FROM t WHERE id > ? ORDER BY id", "i"},
		{"SELECT * FROM w ORDER BY 1", ""},
		{"SELECT * FROM child ORDER BY rowid LIMIT ?", "i"},
		{"SELECT ?1, typeof(?1), ?2 IS NULL", "vv"},
		{"SELECT id, max(at), \"word\" FROM t WHERE at < ?", "d"},
		{"SELECT id FROM t WHERE CAST(s AS TEXT) LIKE 'a' OR v = :v ORDER BY id", "v"},
		{"SELECT t.at, child.v FROM t LEFT JOIN child ON child.t = t.id ORDER BY t.id, child.rowid", ""},
		{"SELECT abs(-9223372036854775805 - id) FROM t ORDER BY id", ""},
		{"UPDATE t SET ok = ? WHERE id < 3 RETURNING id", "v"},
	}
	changes = []string{
		"ALTER TABLE t ADD extra DATE DEFAULT '2020-02-02'", "ALTER TABLE t DROP extra", "ALTER TABLE child RENAME v TO u",
		"ALTER TABLE child RENAME u TO v", "DROP VIEW w; CREATE VIEW w AS SELECT ok, id, b FROM t WHERE id = 1", "DROP VIEW w; CREATE VIEW w AS SELECT 5",
		"CREATE INDEX i ON t(at)", "DROP INDEX i", "ANALYZE", "REINDEX",
		"CREATE TRIGGER log AFTER DELETE ON t BEGIN INSERT INTO child(t) VALUES (NULL); SELECT ';'; END; DELETE FROM t WHERE id = 0",
		"CREATE TEMP TABLE child(t, v, temporary BOOLEAN DEFAULT 1)", "DROP TABLE temp.child",
		"PRAGMA foreign_keys = 1", "PRAGMA foreign_keys = 0", "PRAGMA defer_foreign_keys = 1",
		"PRAGMA case_sensitive_like = 1", "PRAGMA case_sensitive_like = 0", "PRAGMA ignore_check_constraints = 1",
	}
)

func call(name string, templates []template) *rapid.Generator[step] {
	return rapid.Custom(func(t *rapid.T) step {
		chosen := rapid.SampledFrom(templates).Draw(t, "sql")
		s := step{Call: name, SQL: chosen.sql, Limit: rapid.SampledFrom([]int{-1, -1, 0, 1}).Draw(t, "limit")}
		for _, kind := range chosen.params {
			s.Args = append(s.Args, map[rune]*rapid.Generator[any]{'i': ids, 'v': values, 'd': dates}[kind].Draw(t, "arg"))
		}
		if strings.Contains(s.SQL, "@id") && rapid.Bool().Draw(t, "by name") {
			s.Args = []any{sql.Named("id", s.Args[1]), sql.Named("v", s.Args[0])}
		} else if len(s.Args) > 0 && !strings.ContainsAny(s.SQL, ";:$") && rapid.IntRange(0, 19).Draw(t, "short") == 19 {
			s.Args = s.Args[1:]
		}
		return s
	})
}

func fixed(name string, sql ...string) *rapid.Generator[step] {
	return rapid.Map(rapid.SampledFrom(sql), func(sql string) step { return step{Call: name, SQL: sql} })
}

var programs = rapid.SliceOfN(rapid.OneOf(
	call("query", reads), call("exec", writes), call("prepared", reads), fixed("exec", changes...),
	call("nested", reads), call("exec", scripts), call("prepared", writes), fixed("other", changes...),
	call("query", reads), fixed("begin", ""), fixed("commit", ""), fixed("rollback", ""),
), 30, 120)
