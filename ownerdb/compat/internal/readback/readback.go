// Package readback checks that two drivers read each other's databases.
package readback

import (
	"database/sql"
	"math"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	_ "github.com/ownerdb/ownerdb/ownerdb" // the driver under test
)

type record struct {
	N    int64
	F    float64
	S    string
	Blob []byte
	OK   bool
	At   time.Time
}

// Open opens a pool that is closed when the test ends.
func Open(t *testing.T, driver, name string) *sql.DB {
	t.Helper()
	db, err := sql.Open(driver, name)
	Check(t, err)
	t.Cleanup(func() { Check(t, db.Close()) })
	return db
}

// Check ends the test if err is not nil.
func Check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Run writes records with one driver and reads them with the other, both given
// the same keys. Times come back to within the precision given.
func Run(t *testing.T, writer, reader, keys string, precision time.Duration) {
	t.Helper()
	records := []record{
		{math.MinInt64, -0.1, "", nil, false, time.Date(1999, 12, 31, 23, 59, 59, 0, time.UTC)},
		{math.MaxInt64, math.MaxFloat64, "é\x00日本", []byte{0, 255}, true, time.Date(2024, 2, 29, 1, 2, 3, 456789012, time.FixedZone("NST", -12600))},
		{0, 1, "2024-01-01T00:00:00Z", []byte("x"), true, time.Now()},
	}
	name := "file:" + filepath.ToSlash(filepath.Join(t.TempDir(), "app.db")) + "?" + keys
	w := Open(t, writer, name)
	_, err := w.Exec("CREATE TABLE t(n INTEGER, f REAL, s TEXT, b BLOB, ok BOOLEAN, at DATETIME, made TIMESTAMP DEFAULT CURRENT_TIMESTAMP)")
	Check(t, err)
	for _, r := range records {
		_, err := w.Exec("INSERT INTO t(n, f, s, b, ok, at) VALUES (?, ?, ?, ?, ?, ?)", r.N, r.F, r.S, r.Blob, r.OK, r.At)
		Check(t, err)
	}
	Check(t, w.Close())

	db := Open(t, reader, name)
	for i, want := range records {
		var got record
		var made time.Time
		var madeUnix int64
		Check(t, db.QueryRow("SELECT *, unixepoch(made) FROM t WHERE rowid = ?", i+1).
			Scan(&got.N, &got.F, &got.S, &got.Blob, &got.OK, &got.At, &made, &madeUnix))
		if got.At.Sub(want.At).Abs() < precision {
			got.At = want.At
		}
		if !reflect.DeepEqual(got, want) || made.Unix() != madeUnix {
			t.Errorf("%s to %s with %q:\n got %v, made %v\nwant %v", writer, reader, keys, got, made, want)
		}
	}
}

// SameText checks that the driver stores a time as the peer does with the same keys.
func SameText(t *testing.T, peer, keys string) {
	t.Helper()
	when := time.Date(2024, 5, 6, 7, 8, 9, 120000000, time.FixedZone("CET", 3600))
	var got, want string
	Check(t, Open(t, "ownerdb", "file::memory:?"+keys).QueryRow("SELECT quote(?)", when).Scan(&got))
	Check(t, Open(t, peer, "file::memory:?"+keys).QueryRow("SELECT quote(?)", when).Scan(&want))
	if got != want {
		t.Errorf("%q: stored %s, where %s stores %s", keys, got, peer, want)
	}
}
