package ownerdb

import (
	"context"
	"database/sql/driver"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/ownerdb/internal/sqltext"
)

// txState is the state of a connection's transaction.
type txState struct {
	ctx context.Context // of BeginTx

	open     bool // BeginTx started it
	readOnly bool
	aborted  bool // an error made SQLite roll it back

	within  bool // the last statement ran inside it, and did not begin or end it
	refused bool // the current call could not commit it
	givenUp bool // the last call could not commit it, or its context ended
	tidying bool // the current call only tidies up, so it does not count as the last
}

// admit refuses a statement that the transaction must not run. After an abort
// it would commit by itself, outside the transaction that its caller is in.
func (t *txState) admit(s *statement) error {
	switch source := &s.source[0]; {
	case t.aborted && !t.open && source.BeginsOrEnds():
		t.aborted = false
	case t.aborted && (t.open || source.Kind != sqltext.Data || !s.readOnly):
		return errAborted()
	case t.readOnly && !s.readOnly:
		// PRAGMA query_only would do, but it expires every compiled statement.
		return newError(sqlite3.READONLY.ExtendedCode(), "attempt to write in a read-only transaction")
	}
	return nil
}

// noteOutcome records what the end of a call means for a transaction that was begun in SQL.
func (c *conn) noteOutcome(ctx context.Context, err error) {
	refused, tidying := c.tx.refused, c.tx.tidying
	c.tx.refused, c.tx.tidying = false, false
	if tidying && err == nil {
		return
	}
	if err == nil || c.engine == nil || c.began {
		c.tx.givenUp = false
		return
	}
	ended := c.engine.GetAutocommit()
	c.tx.aborted = c.tx.aborted || ended && c.tx.within
	c.tx.givenUp = !ended && (ctx.Err() != nil || refused)
}

// endSession comes as the connection returns to the pool. It rolls back a transaction
// that its user has given up, which would swallow the next user's writes.
func (c *conn) endSession() {
	c.mu.Lock()
	givenUp := c.tx.givenUp
	c.tx = txState{}
	c.mu.Unlock()
	if givenUp {
		_ = tx{c: c}.Rollback() // if it fails, the connection is closed
	}
}

func errAborted() error {
	return newError(sqlite3.ABORT_ROLLBACK, "an earlier error rolled the transaction back")
}

func (c *conn) Begin() (driver.Tx, error) {
	return c.BeginTx(context.Background(), driver.TxOptions{})
}

// BeginTx takes any isolation level: SQLite's transactions are serializable.
func (c *conn) BeginTx(ctx context.Context, opts driver.TxOptions) (_ driver.Tx, err error) {
	defer c.leave(ctx, &err)
	if err := c.enter(c.interrupt(ctx)); err != nil {
		return nil, err
	}
	begin := c.pool.config.Begin
	if opts.ReadOnly {
		begin = "BEGIN"
	} else if c.pool.config.DeferForeignKeys {
		// SQLite turns it off at the end of each transaction.
		begin += "; PRAGMA defer_foreign_keys=1"
	}
	if _, err := c.exec(begin, nil); err != nil {
		return nil, err
	}
	c.tx = txState{ctx: ctx, open: true, readOnly: opts.ReadOnly}
	return tx{c, ctx}, nil
}

type tx struct {
	c   *conn
	ctx context.Context // of BeginTx; it ends a commit's wait for readers
}

// Commit rolls back if it fails: database/sql takes the transaction to be over
// either way, and would give the connection to someone else.
func (t tx) Commit() (err error) {
	c := t.c
	defer c.leave(t.ctx, &err)
	if err := c.enter(c.interrupt(t.ctx)); err != nil {
		return err
	}
	if c.tx.aborted {
		err = errAborted()
	}
	c.tx = txState{}
	if err == nil {
		_, err = c.exec("COMMIT", nil)
	}
	if err != nil {
		_ = c.rollback() // err is the cause
	}
	return err
}

func (t tx) Rollback() (err error) {
	c := t.c
	defer c.leave(c.pool.ctx, &err)
	if err := c.enter(c.pool.ctx); err != nil {
		return err
	}
	c.tx = txState{}
	return c.rollback()
}

// rollback ends any transaction, if need be by closing the connection.
func (c *conn) rollback() error {
	if c.engine.GetAutocommit() {
		return nil
	}
	c.engine.SetInterrupt(context.Background())
	within := c.tx.within
	_, err := c.exec("ROLLBACK", nil)
	c.tx.within = within && !c.began
	if err != nil && !c.lent {
		_ = c.shut() // err is the cause
	}
	return err
}
