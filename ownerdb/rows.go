package ownerdb

import (
	"context"
	"database/sql/driver"
	"io"
	"reflect"
	"slices"

	"github.com/ncruces/go-sqlite3"
)

type rows struct {
	c         *conn
	s         *statement // nil once closed, or if the query had no statement
	ctx       context.Context
	interrupt context.Context
	columns   *columns
	slab      slab
	changes   int64 // the connection's total when a write returned its rows

	// The caller may write to what Columns returns, so it gets a copy.
	names []string
	few   [6]string

	ended    bool
	began    bool // the query has begun a transaction
	overdue  bool // see rewindUnread
	rewound  bool
	returned uint8 // how many rows, counting no further than two
}

var _ interface {
	driver.RowsColumnTypeDatabaseTypeName
	driver.RowsColumnTypeNullable
	driver.RowsColumnTypeScanType
} = (*rows)(nil)

// newRows returns the rows of a statement that has taken its first step.
// This is the last moment at which the context undoes a write.
func (c *conn) newRows(ctx context.Context, s *statement, row bool) (driver.Rows, error) {
	r := &rows{c: c, s: s, ctx: ctx, interrupt: c.engine.GetInterrupt(), ended: !row, began: c.began}
	if row && s.unfinishedWrite() {
		if err := ctx.Err(); err != nil {
			c.undo(s)
			_ = c.release(s) // err is the cause
			return nil, err
		}
		r.changes = c.engine.TotalChanges()
	}
	r.names = r.few[:0]
	if s != nil {
		r.columns = s.describe(&c.pool.config.Times)
		r.names = append(r.names, r.columns.names...)
	}
	if row {
		c.watchUnread(r)
	} else {
		c.checkpointIfDue() // while a write still has the turn
	}
	return r, nil
}

// rewind gives up the read lock of rows that nobody has read. If they are read
// after all, the query runs again.
func (r *rows) rewind() {
	_ = r.s.Reset() // its step had succeeded
	r.rewound = true
}

func (r *rows) Columns() []string                       { return r.names }
func (r *rows) ColumnTypeDatabaseTypeName(i int) string { return r.columns.declared[i] }
func (r *rows) ColumnTypeScanType(i int) reflect.Type   { return r.columns.scanType(i) }

// ColumnTypeNullable is always true: an outer join makes any column NULL.
func (r *rows) ColumnTypeNullable(int) (nullable, ok bool) { return true, true }

func (r *rows) Close() (err error) {
	c, s := r.c, r.s
	if s == nil {
		return nil
	}
	defer c.leave(r.ctx, &err)
	err = c.enter(r.interrupt)
	ended := r.ended
	r.s, r.ended, c.tx.tidying = nil, true, ended
	c.forgetUnread(r)
	if err == nil {
		err = r.release(s, ended)
	}
	// database/sql reports a context that ends between two rows by itself, and the caller may then give up.
	if err == nil && !ended && r.returned != 1 && r.ctx.Err() != nil && !c.tx.open && !c.engine.GetAutocommit() {
		c.tx.givenUp, c.tx.tidying = true, true
	}
	if ended {
		return nil // Next has reported the outcome
	}
	return err
}

// release commits an unfinished write, even if the context has ended: that is
// also how a caller who has what it needs leaves rows, and sees no error.
//
// A transaction that the query began does end with the context, unless exactly
// one row was read: [sql.Row.Scan] may have reported success.
func (r *rows) release(s *statement, ended bool) error {
	c := r.c
	if err := r.ctx.Err(); err != nil && !ended && r.began && r.returned != 1 {
		c.began = true
		_ = c.release(s) // err is the cause
		return err
	}
	r.protectWrite(s)
	return c.release(s)
}

// protectWrite keeps the context from undoing a write that Query has reported
// as done. It may still end the wait for the commit, unless another statement's
// changes are waiting for that commit too.
func (r *rows) protectWrite(s *statement) {
	if c := r.c; s.unfinishedWrite() && (r.ctx.Err() != nil || c.engine.TotalChanges() != r.changes) {
		c.engine.SetInterrupt(c.pool.ctx)
	}
}

func (r *rows) Next(dest []driver.Value) error {
	if !r.ended {
		if err := r.step(dest); err != nil {
			r.ended = true
			return err
		}
	}
	if r.ended {
		return io.EOF
	}
	return nil
}

func (r *rows) step(dest []driver.Value) (err error) {
	c, s := r.c, r.s
	nothingToSettle := false
	defer func() {
		if nothingToSettle {
			c.leaveQuickly()
			return
		}
		defer c.mu.Unlock()
		c.settle(r.ctx, recover(), &err)
	}()
	if err := c.enter(r.interrupt); err != nil {
		return err
	}
	c.running, c.began = s, r.began
	r.protectWrite(s)
	if r.returned == 0 {
		err = r.first()
	} else if r.ended = !s.Step(); r.ended {
		err = s.Err()
		c.checkpointIfDue() // while a write still has the turn
	}
	if err == nil && !r.ended {
		for i, reading := range r.columns.readings {
			dest[i] = r.value(i, reading)
		}
		r.returned = min(r.returned+1, 2)
		err = s.Err()
	}
	if err != nil {
		c.undo(s)
	}
	nothingToSettle = err == nil && c.turn.held == notHeld && !c.lent
	return err
}

// first moves to the first row. The statement is on it already, unless it has been rewound.
func (r *rows) first() error {
	r.c.forgetUnread(r)
	if !r.rewound {
		return nil
	}
	r.c.noteReading()
	if r.ended = !r.s.Step(); r.ended {
		return r.s.Err()
	}
	if !slices.Equal(r.s.describe(&r.c.pool.config.Times).names, r.columns.names) {
		return newError(sqlite3.SCHEMA.ExtendedCode(), "the query's columns changed before its first row was read")
	}
	return nil
}

// value copies column i of the current row out of the engine's memory.
func (r *rows) value(i int, reading reading) driver.Value {
	s, times := r.s.Stmt, &r.c.pool.config.Times
	v := s.ColumnValue(i) // looks the column up once, not once for each question
	switch v.Type() {
	case sqlite3.INTEGER:
		n := v.Int64()
		if reading == asBool {
			return n != 0
		}
		if reading == asTime {
			if t, ok := times.Int(n); ok {
				return t
			}
		}
		return n
	case sqlite3.FLOAT:
		f := v.Float()
		if reading == asTime {
			if t, ok := times.Float(f); ok {
				return t
			}
		}
		return f
	case sqlite3.TEXT:
		text := v.RawText()
		if text == nil {
			text = s.ColumnRawText(i) // reports running out of memory
		}
		if reading >= asTime {
			if t, ok := reading.timeFromText(text, times); ok {
				return t
			}
		}
		return r.slab.string(text)
	case sqlite3.BLOB:
		blob := v.RawBlob()
		if blob == nil {
			blob = s.ColumnRawBlob(i) // tells an empty blob from running out of memory
		}
		own := make([]byte, len(blob))
		copy(own, blob)
		return own
	}
	return nil
}
