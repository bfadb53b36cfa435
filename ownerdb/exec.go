package ownerdb

import (
	"context"
	"database/sql/driver"
	"errors"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/ownerdb/internal/sqltext"
)

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (_ driver.Result, err error) {
	defer c.leave(ctx, &err)
	if err := c.enter(c.interrupt(ctx)); err != nil {
		return nil, err
	}
	ran, err := c.exec(query, args)
	if err != nil && errors.Is(err, sqlite3.INTERRUPT) && sqltext.IsRollback(query) { // it is how callers clean up after a cancellation
		c.engine.SetInterrupt(c.pool.ctx)
		ran, err = c.exec(query, args)
	}
	return c.result(ran, err)
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (_ driver.Rows, err error) {
	defer c.leave(ctx, &err)
	if err := c.enter(c.interrupt(ctx)); err != nil {
		return nil, err
	}
	s, row, err := c.run(query, args)
	if err != nil {
		return nil, err
	}
	return c.newRows(ctx, s, row)
}

// exec runs query to its end, and reports whether it had a statement.
func (c *conn) exec(query string, args []driver.NamedValue) (ran bool, err error) {
	return c.complete(c.run(query, args))
}

// complete finishes what run has started.
func (c *conn) complete(s *statement, row bool, err error) (ran bool, _ error) {
	if s == nil || err != nil {
		return false, err
	}
	return true, c.finish(s, row)
}

// run runs every statement of query but the last, which it starts and returns.
// It returns nil if query has none.
func (c *conn) run(query string, values []driver.NamedValue) (s *statement, row bool, err error) {
	if s = c.cache.take(query); s != nil {
		row, err = c.startAlone(s, values)
		return s, row, err
	}

	script := sqltext.Split(query)
	args, err := match(script, values)
	if err != nil {
		return nil, false, err
	}
	for _, source := range script {
		if s != nil {
			if err := c.finish(s, row); err != nil {
				return nil, false, err
			}
		}
		key := source.Text
		if len(script) == 1 {
			key = query
		}
		if s, err = c.acquire(key, source); err != nil {
			return nil, false, err
		}
		if row, err = c.start(s, &args); err != nil {
			return nil, false, err
		}
	}
	return s, row, nil
}

// startAlone starts a compiled statement that has all of values to itself.
func (c *conn) startAlone(s *statement, values []driver.NamedValue) (row bool, err error) {
	args, err := match(s.source[:], values)
	if err != nil {
		_ = c.release(s) // it has not run
		return false, err
	}
	return c.start(s, &args)
}

// finish steps a started statement to its end, and releases it.
func (c *conn) finish(s *statement, row bool) error {
	for row {
		row = s.Step()
	}
	if err := s.Err(); err != nil {
		c.undo(s)
		_ = c.release(s) // repeats err
		return err
	}
	return c.release(s)
}

type result struct{ id, rows int64 }

func (r result) LastInsertId() (int64, error) { return r.id, nil }
func (r result) RowsAffected() (int64, error) { return r.rows, nil }

func (c *conn) result(ran bool, err error) (driver.Result, error) {
	switch {
	case err != nil:
		return nil, err
	case !ran:
		return result{}, nil
	}
	return result{c.engine.LastInsertRowID(), c.engine.Changes()}, nil
}
