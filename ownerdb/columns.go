package ownerdb

import (
	"database/sql"
	"reflect"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/ownerdb/internal/timefmt"
)

// columns describes a statement's result. It is never changed once made.
type columns struct {
	names    []string
	declared []string
	readings []reading
}

// A reading is what a column's declared type makes of its values.
type reading uint8

const (
	asStored  reading = iota
	asBool            // integers
	asTime            // text and numbers
	maybeTime         // text that parses as one
)

// describe returns the columns of s, which has taken its first step: that is
// when SQLite compiles it again after a change of schema.
func (s *statement) describe(times *timefmt.Codec) *columns {
	if s.Status(sqlite3.STMTSTATUS_REPREPARE, true) == 0 && s.columns != nil {
		return s.columns
	}
	n := s.ColumnCount()
	text := make([]string, 2*n)
	c := &columns{names: text[:n:n], declared: text[n:], readings: make([]reading, n)}
	for i := range n {
		c.names[i], c.declared[i] = s.ColumnName(i), s.ColumnDeclType(i)
		c.readings[i] = readingOf(c.declared[i], times)
	}
	s.columns = c
	return c
}

func readingOf(declared string, times *timefmt.Codec) reading {
	is := func(name string) bool { return len(name) == len(declared) && strings.EqualFold(declared, name) }
	const zoned = "TIMESTAMP WITH TIME ZONE"
	if len(declared) >= len(zoned) {
		declared = strings.Join(strings.Fields(declared), " ")
	}
	switch {
	case is("DATETIME"), is("TIMESTAMP"), is("DATE"), is(zoned), times.Format != "" && is("TIME"):
		return asTime
	case is("BOOLEAN"):
		return asBool
	case times.Untyped && (declared == "" || is("TIME")):
		return maybeTime
	}
	return asStored
}

// scanType returns a type that can hold a column's values, NULL among them.
func (c *columns) scanType(i int) reflect.Type {
	declared := strings.ToUpper(c.declared[i])
	has := func(part string) bool { return strings.Contains(declared, part) }
	switch {
	case c.readings[i] == asTime:
		return reflect.TypeFor[sql.NullTime]()
	case c.readings[i] == asBool:
		return reflect.TypeFor[sql.NullBool]()
	case has("INT"):
		return reflect.TypeFor[sql.NullInt64]()
	case has("CHAR"), declared == "TEXT", declared == "CLOB":
		return reflect.TypeFor[sql.NullString]()
	case declared == "BLOB":
		return reflect.TypeFor[sql.RawBytes]()
	case has("DOUBLE"), has("DECIMAL"), declared == "REAL", declared == "FLOAT", declared == "NUMERIC":
		return reflect.TypeFor[sql.NullFloat64]()
	}
	return reflect.TypeFor[*any]()
}

// timeFromText reads the text of a column that is asTime or maybeTime.
func (r reading) timeFromText(text []byte, times *timefmt.Codec) (time.Time, bool) {
	switch {
	case r == maybeTime:
		return times.Date(text)
	case len(text) == 0:
		return time.Time{}, true
	}
	return times.Text(text)
}
