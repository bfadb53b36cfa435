package ownerdb

import (
	"database/sql/driver"
	"fmt"
	"reflect"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/ownerdb/internal/sqltext"
	"github.com/ownerdb/ownerdb/ownerdb/internal/timefmt"
)

// arguments deals a call's values out to the parameters of its statements.
//
// A parameter takes the value of its name, if there is one. If every parameter
// is ?N or $N and the numbers fit the values, it takes value N. Otherwise it
// takes the next value that has no name, from one statement to the next.
type arguments struct {
	values   []driver.NamedValue
	named    bool
	numbered bool
	next     int
}

// match checks that every parameter of script has a value, so that a missing
// one is found before any statement runs.
func match(script []sqltext.Statement, values []driver.NamedValue) (arguments, error) {
	a := arguments{values: values}
	for i := range values {
		a.named = a.named || values[i].Name != ""
	}
	wanted, highest, bare := 0, 0, false
	for i := range script {
		for _, p := range script[i].Params {
			wanted++
			highest = max(highest, p.Number)
			bare = bare || p.Number == 0
		}
	}
	a.numbered = !bare && !a.named && (highest == len(values) || highest < len(values) && len(script) == 1)

	switch {
	case a.named:
		trial := a
		for i := range script {
			for n, p := range script[i].Params {
				if trial.valueFor(p) == nil {
					return a, missing(p, n)
				}
			}
		}
	case !bare && len(values) < highest:
		return a, tooFew(highest, len(values))
	case !a.numbered && len(values) < wanted:
		return a, tooFew(wanted, len(values))
	}
	return a, nil
}

func tooFew(want, got int) error {
	return fmt.Errorf("ownerdb: not enough args to execute query: want %d got %d", want, got)
}

func missing(p sqltext.Param, index int) error {
	if p.Name == "" {
		return fmt.Errorf("ownerdb: missing argument for parameter %d", index+1)
	}
	return fmt.Errorf("ownerdb: missing argument for parameter %s", p.Name)
}

func (a *arguments) valueFor(p sqltext.Param) *driver.NamedValue {
	if a.numbered {
		return &a.values[p.Number-1]
	}
	if a.named && p.Name != "" {
		for i := range a.values {
			if a.values[i].Name == p.Name[1:] {
				return &a.values[i]
			}
		}
	}
	for a.next < len(a.values) {
		v := &a.values[a.next]
		if a.next++; v.Name == "" {
			return v
		}
	}
	return nil
}

// bind binds every parameter of s, so none keeps an earlier call's value.
func (a *arguments) bind(s *statement, times *timefmt.Codec) error {
	for i, p := range s.source[0].Params {
		if err := bindValue(s.Stmt, i+1, a.valueFor(p).Value, times); err != nil {
			return err
		}
	}
	return nil
}

// The types of sqlite3.JSON and sqlite3.Pointer are internal to the engine.
// Each is a struct with the one field Value.
var (
	jsonType    = reflect.TypeOf(sqlite3.JSON(nil))
	pointerType = reflect.TypeOf(sqlite3.Pointer(nil))
)

// CheckNamedValue passes what bindValue takes, and leaves the rest to
// database/sql's conversions.
func (c *conn) CheckNamedValue(arg *driver.NamedValue) error {
	switch arg.Value.(type) {
	case nil, int, int64, string, float64, bool, []byte, time.Time, sqlite3.ZeroBlob:
		return nil
	}
	if t := reflect.TypeOf(arg.Value); t == jsonType || t == pointerType {
		return nil
	}
	return driver.ErrSkip
}

func bindValue(s *sqlite3.Stmt, param int, value driver.Value, times *timefmt.Codec) error {
	switch v := value.(type) {
	case nil:
		return s.BindNull(param)
	case int:
		return s.BindInt(param, v)
	case int64:
		return s.BindInt64(param, v)
	case string:
		return s.BindText(param, v)
	case float64:
		return s.BindFloat(param, v)
	case bool:
		return s.BindBool(param, v)
	case []byte:
		return s.BindBlob(param, v)
	case time.Time:
		return times.Bind(s, param, v)
	case sqlite3.ZeroBlob:
		return s.BindZeroBlob(param, int64(v))
	}
	switch v := reflect.ValueOf(value); v.Type() {
	case jsonType:
		return s.BindJSON(param, v.Field(0).Interface())
	case pointerType:
		if v.Field(0).IsNil() {
			return s.BindNull(param)
		}
		return s.BindPointer(param, v.Field(0).Interface())
	}
	return fmt.Errorf("ownerdb: cannot bind a value of type %T to parameter %d", value, param)
}
