package ownerdb_test

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"io"
	"reflect"
	"testing"
	"time"
	"uuid"
)

func TestScanGivesWhatDatabaseSQLMakesOfEachValue(t *testing.T) {
	db := single(t, tempPath(t))
	exec(t, db, `CREATE TABLE v(plain, flag BOOLEAN, day DATE);
		INSERT INTO v SELECT column1, column1, column1 FROM (VALUES
			(7), (NULL), (-1), (9223372036854775807), (2.5), (2.0), ('12'), (''), ('2024-02-29'), (x'3435'), (x''), ('text'), (x'36'))`)
	for _, column := range []string{"plain", "flag", "day"} {
		query := "SELECT " + column + " FROM v"
		rows := must(db.Query(query))
		for i := 0; rows.Next(); i++ {
			var value any
			check(t, rows.Scan(&value))
			for _, zero := range []any{0, int64(0), 0.0, "", []byte{}, time.Time{}, false, sql.NullString{}} {
				got, want := reflect.New(reflect.TypeOf(zero)).Interface(), reflect.New(reflect.TypeOf(zero)).Interface()
				err, wantErr := rows.Scan(got), sql.ConvertAssign(driver.ScanContext{}, want, value)
				if (err == nil) != (wantErr == nil) || !reflect.DeepEqual(got, want) {
					t.Errorf("%s, row %d, into %T: got %v, %v; want %v, %v", column, i, got, got, err, want, wantErr)
				}
			}
			expectError(t, rows.Scan((*int64)(nil)), "nil")
		}
		check(t, rows.Err())
	}
}

const threeBlobs = "VALUES (x'01', x'01'), (x'02', x'02'), (x'03', x'03')"

func TestABlobThatWasScannedOutlastsItsRow(t *testing.T) {
	var kept keeper
	for rows := must(single(t, tempPath(t)).Query(threeBlobs)); rows.Next(); {
		var blob []byte
		check(t, rows.Scan(&blob, &kept))
		kept.values = append(kept.values, blob)
	}
	if got := fmt.Sprint(kept.values); got != "[[1] [1] [2] [2] [3] [3]]" {
		t.Fatal(got)
	}
}

func TestADriverThatWrapsThisOneCanCallNext(t *testing.T) {
	var kept []driver.Value
	check(t, must(single(t, tempPath(t)).DB.Conn(t.Context())).Raw(func(c any) error {
		rows, dest := must(c.(driver.QueryerContext).QueryContext(t.Context(), threeBlobs, nil)), make([]driver.Value, 2)
		for rows.Next(dest) != io.EOF {
			kept = append(kept, dest...)
		}
		return rows.Close()
	}))
	if got := fmt.Sprint(kept); got != "[[1] [1] [2] [2] [3] [3]]" {
		t.Fatal(got)
	}
}

func TestAUUIDIsStoredAsText(t *testing.T) {
	var got uuid.UUID
	var kind string
	want := uuid.New()
	check(t, single(t, tempPath(t)).QueryRow("SELECT ?1, typeof(?1)", want).Scan(&got, &kind))
	if got != want || kind != "text" {
		t.Fatal(got, kind)
	}
}
