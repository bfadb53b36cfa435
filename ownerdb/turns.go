package ownerdb

import (
	"cmp"
	"hash/maphash"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/ownerdb/internal/sqltext"
	"github.com/ownerdb/ownerdb/ownerdb/internal/turn"
)

// This file decides when a connection takes the writers' turn (see package turn) and gives it back.

type turnState struct {
	ticket       *turn.Ticket
	held         hold
	kind         turn.Kind     // of the open transaction, if it began with a read
	unused       bool          // SQLite found the database locked all the same
	onlyCompiled bool          // no statement has run under the reservation yet
	stalled      time.Duration // how much of the busy timeout the present statement has used in the queue
}

type hold uint8

const (
	notHeld  hold = iota
	reserved      // unless the reservation has been lost since
	trying        // a statement is about to write without it
	taken         // a statement is about to write with it
	writing       // SQLite has the write lock
)

// stepInTurn takes the first step of s, after waiting for the turn if s needs it.
func (c *conn) stepInTurn(s *statement) (row bool) {
	mayChangeSchema := s.source[0].Kind == sqltext.Other
	if c.turn.held == writing && !mayChangeSchema {
		c.turn.ticket.NoteWork()
		return s.Step()
	}
	if c.turn.held < taken {
		lock := c.mainLock(s)
		c.turn.onlyCompiled = false
		switch lock {
		case sqlite3.TXN_WRITE:
			c.takeTurn()
		case sqlite3.TXN_READ:
			c.reserveTurn(&s.source[0], sqlite3.TXN_NONE)
		case sqlite3.TXN_NONE:
		}
	}
	c.noteReading()
	// A schema change is work for as long as it runs. Another statement may be waiting, for a reader or in a callback.
	if c.turn.held >= taken && mayChangeSchema {
		c.turn.ticket.BeginWork()
		defer c.turn.ticket.EndWork()
	}
	if stalled := c.turn.stalled; stalled > time.Millisecond && c.turn.held >= trying {
		// The busy timeout covers the wait for the turn and SQLite's own together.
		c.withBusyTimeout(max(c.set.busyTimeout-stalled, 0), func() { row = s.Step() })
	} else {
		row = s.Step()
	}
	c.turn.stalled = 0
	if c.turn.held == taken && (mayChangeSchema || s.source[0].Kind == sqltext.Pragma) && s.Err() == nil {
		c.reserveTurn(&s.source[0], sqlite3.TXN_READ) // as when a CREATE IF NOT EXISTS has found that another was quicker
	}
	return row
}

// reserveBeforeCompiling is for a connection that may have virtual tables. Its first compile that names one reads
// the tables behind it, and in a transaction that read stays open: after it, waiting for the turn would be too late.
func (c *conn) reserveBeforeCompiling(source *sqltext.Statement) {
	inPlainTransaction := c.turn.held == notHeld && !c.tx.readOnly && !c.engine.GetAutocommit()
	if !inPlainTransaction || source.Kind == sqltext.Transaction || defersForeignKeys(source) || !c.hasModules() {
		return
	}
	if source.StartsWithWrite() && !c.hasOtherDatabases() {
		c.turn.ticket.ExpectWrites(kindOf(source.Text))
	}
	c.reserveTurn(source, sqlite3.TXN_NONE)
	c.turn.onlyCompiled = c.turn.held == reserved
}

// reserveTurn reserves the turn for a plain transaction whose lock on the main database is the given one.
func (c *conn) reserveTurn(first *sqltext.Statement, lock sqlite3.TxnState) {
	if !c.tx.readOnly && !c.engine.GetAutocommit() && c.mainState() == lock && !c.settings().queryOnly {
		c.turn.kind = kindOf(first.Text)
		c.waitForTurn(c.turn.kind, reserved)
	}
}

// takeTurn comes before a write. If it does not get the turn, the write goes ahead,
// and SQLite reports the interrupt or the lock.
func (c *conn) takeTurn() {
	if c.settings().queryOnly {
		return
	}
	switch c.turn.held = trying; {
	case c.mainState() == sqlite3.TXN_NONE:
		c.waitForTurn(0, taken)
	case c.turn.ticket.Upgrade(c.turn.kind):
		c.turn.held = taken
	}
}

func (c *conn) waitForTurn(kind turn.Kind, as hold) {
	call := c.engine.GetInterrupt()
	if e, ok := call.(*either); ok {
		call = e.Context
	}
	c.noteNotReading()
	tx := cmp.Or(c.tx.ctx, c.pool.ctx)
	got, stalled := c.turn.ticket.Take(kind, c.settings().busyTimeout-c.turn.stalled, turn.Ends{call.Done(), tx.Done(), c.pool.ctx.Done()})
	c.turn.stalled += stalled
	if got {
		c.turn.held = as
	} else if tx.Err() != nil {
		c.engine.SetInterrupt(c.interrupt(tx)) // or else a write would go on to wait inside SQLite
	}
}

// kindOf tells transactions apart by their first query, up to any value that is written into it.
func kindOf(query string) turn.Kind {
	for i := 1; i < len(query); i++ {
		if query[i] == '\'' || '0' <= query[i] && query[i] <= '9' && strings.IndexByte(" =<>(,-", query[i-1]) >= 0 {
			query = query[:i]
		}
	}
	return turn.Kind(maphash.String(seed, query) | 1)
}

func (c *conn) mainState() sqlite3.TxnState {
	if c.engine.TxnState("") == sqlite3.TXN_NONE { // quicker than naming a schema
		return sqlite3.TXN_NONE
	}
	return c.engine.TxnState("main")
}

// reviewTurn follows each statement and each call, and gives back what the connection no longer needs.
func (c *conn) reviewTurn() {
	if c.engine == nil {
		return
	}
	c.turn.stalled = 0
	autocommit := c.engine.GetAutocommit()
	if c.turn.held == writing && !autocommit {
		return
	}
	c.noteNotReading()
	if autocommit {
		c.turn.kind = 0
	}
	if c.turn.held == notHeld {
		return
	}
	switch state := c.mainState(); {
	case state == sqlite3.TXN_WRITE:
		if c.turn.held < taken {
			c.turn.ticket.Seize()
		}
		c.turn.held = writing
	case state == sqlite3.TXN_NONE || autocommit || c.turn.held != reserved:
		c.releaseTurn()
	}
}

func (c *conn) releaseTurn() {
	if c.turn.onlyCompiled {
		c.turn.ticket.LearnNothing()
	}
	if c.turn.held != notHeld {
		c.turn.ticket.Release(!c.turn.unused)
	}
	c.turn.held, c.turn.unused, c.turn.onlyCompiled = notHeld, false, false
}
