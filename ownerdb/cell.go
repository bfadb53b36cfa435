package ownerdb

import (
	"bytes"
	"database/sql"
	"database/sql/driver"
	"time"

	"github.com/ncruces/go-sqlite3"
)

// A cell is one value of the current row, copied out of the engine's memory.
// Unlike a driver.Value, it holds a number or a time without an allocation.
type cell struct {
	kind    cellKind
	ownBlob bool // no caller has had blob, so the next row may write over it

	integer int64
	float   float64
	text    string
	blob    []byte
	time    time.Time
}

type cellKind uint8

const (
	nullCell cellKind = iota
	integerCell
	boolCell
	floatCell
	textCell
	blobCell
	timeCell
)

// fill copies column i of the current row into its cell.
func (r *rows) fill(i int, reading reading) {
	c, s, times := &r.cells[i], r.s.Stmt, &r.c.pool.config.Times
	isTime := false
	v := s.ColumnValue(i) // looks the column up once, not once for each question
	switch v.Type() {
	case sqlite3.INTEGER:
		c.kind, c.integer = integerCell, v.Int64()
		if reading == asBool {
			c.kind = boolCell
		}
		if reading == asTime {
			c.time, isTime = times.Int(c.integer)
		}
	case sqlite3.FLOAT:
		c.kind, c.float = floatCell, v.Float()
		if reading == asTime {
			c.time, isTime = times.Float(c.float)
		}
	case sqlite3.TEXT:
		text := v.RawText()
		if text == nil {
			text = s.ColumnRawText(i) // reports running out of memory
		}
		if reading >= asTime {
			c.time, isTime = reading.timeFromText(text, times)
		}
		if !isTime {
			c.kind, c.text = textCell, r.slab.string(text)
		}
	case sqlite3.BLOB:
		blob := v.RawBlob()
		if blob == nil {
			blob = s.ColumnRawBlob(i) // tells an empty blob from running out of memory
		}
		if !c.ownBlob {
			c.blob = []byte{} // an empty blob is not nil
		}
		c.kind, c.blob, c.ownBlob = blobCell, append(c.blob[:0], blob...), true
	default:
		c.kind = nullCell
	}
	if isTime {
		c.kind = timeCell
	}
}

// value returns the cell's value, which the caller may keep.
func (c *cell) value() driver.Value {
	switch c.kind {
	case integerCell:
		return c.integer
	case boolCell:
		return c.integer > 0
	case floatCell:
		return c.float
	case textCell:
		return c.text
	case blobCell:
		c.ownBlob = false
		return c.blob
	case timeCell:
		return c.time
	default:
		return nil
	}
}

// ScanColumn stores a value directly where that takes no conversion, and leaves the rest to database/sql.
func (r *rows) ScanColumn(scan driver.ScanContext, i int, dest any) error {
	c, stored := &r.cells[i], false
	switch d := dest.(type) {
	case *int64:
		stored = c.kind == integerCell && store(d, c.integer)
	case *int:
		stored = c.kind == integerCell && int64(int(c.integer)) == c.integer && store(d, int(c.integer))
	case *float64:
		stored = c.kind == floatCell && store(d, c.float)
	case *string:
		stored = c.kind == textCell && store(d, c.text)
	case *[]byte:
		stored = c.kind == blobCell && store(d, bytes.Clone(c.blob))
	case *time.Time:
		stored = c.kind == timeCell && store(d, c.time)
	}
	if stored {
		return nil
	}
	return sql.ConvertAssign(scan, dest, c.value())
}

func store[T any](dest *T, value T) bool {
	if dest != nil {
		*dest = value
	}
	return dest != nil
}
