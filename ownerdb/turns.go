package ownerdb

import (
	"hash/maphash"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/ownerdb/internal/sqltext"
	"github.com/ownerdb/ownerdb/ownerdb/internal/turn"
)

// This file decides when a connection takes the writers' turn (see package turn) and gives it back.

type turnState struct {
	ticket *turn.Ticket
	held   hold
	kind   turn.Kind // of the open transaction, if it began with a read
	unused bool      // SQLite found the database locked all the same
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
func (c *conn) stepInTurn(s *statement) bool {
	var stalled time.Duration
	switch source := &s.source[0]; {
	case c.turn.held >= taken:
	case !s.readOnly:
		if c.writesMain(s) {
			stalled = c.takeTurn()
		}
	case source.Kind == sqltext.Data || source.Kind == sqltext.Pragma && source.PragmaName() != "defer_foreign_keys":
		if !c.tx.readOnly && !c.engine.GetAutocommit() && c.mainState() == sqlite3.TXN_NONE && !c.settings().queryOnly {
			c.turn.kind = kindOf(source.Text)
			c.waitForTurn(c.turn.kind, reserved)
		}
	}
	c.noteReading()
	if stalled > time.Millisecond && c.set.busyTimeout > 0 {
		// The busy timeout covers the wait for the turn and SQLite's own together.
		_ = c.engine.BusyTimeout(max(c.set.busyTimeout-stalled, 0)) // it cannot fail
		row := s.Step()
		_ = c.engine.BusyTimeout(c.set.busyTimeout)
		return row
	}
	return s.Step()
}

// takeTurn comes before a write, and returns how much of the busy timeout it has used. If it does not
// get the turn, the write goes ahead, and SQLite reports the interrupt or the lock.
func (c *conn) takeTurn() time.Duration {
	if c.settings().queryOnly {
		return 0
	}
	switch c.turn.held = trying; {
	case c.mainState() == sqlite3.TXN_NONE:
		return c.waitForTurn(0, taken)
	case c.turn.ticket.Upgrade(c.turn.kind):
		c.turn.held = taken
	}
	return 0
}

func (c *conn) waitForTurn(kind turn.Kind, as hold) time.Duration {
	call := c.engine.GetInterrupt()
	if e, ok := call.(*either); ok {
		call = e.Context
	}
	c.noteNotReading()
	got, stalled := c.turn.ticket.Take(kind, c.settings().busyTimeout, call.Done(), c.pool.ctx.Done())
	if got {
		c.turn.held = as
	}
	return stalled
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
	if c.turn.held != notHeld {
		c.turn.ticket.Release(!c.turn.unused)
	}
	c.turn.held, c.turn.unused = notHeld, false
}

// writesMain reports whether s, which is not read-only, takes the write lock of the main database.
// It may write only to a temporary or attached one, or be a VACUUM INTO.
func (c *conn) writesMain(s *statement) bool {
	if !s.targetKnown {
		s.targetKnown, s.toMain = true, true
		switch source := s.source[0]; source.Kind {
		case sqltext.Pragma:
			name, schema := source.PragmaName(), source.PragmaSchema()
			s.toMain = (schema == "" || schema == "main") && name != "journal_mode" && (name != "wal_checkpoint" ||
				containsFold(source.Text, "full") || containsFold(source.Text, "restart") || containsFold(source.Text, "truncate"))
		case sqltext.Data:
			if c.engine.Filename("temp") == nil && c.engine.DBName(firstAttached) == "" {
				break
			}
			fallthrough
		case sqltext.Other:
			s.toMain = c.programWritesMain(source.Text)
		}
	}
	return s.toMain
}

// programWritesMain reads the answer from the statement's bytecode.
//
// https://sqlite.org/opcode.html#Transaction
func (c *conn) programWritesMain(query string) bool {
	program, _, err := c.engine.Prepare("EXPLAIN " + query)
	if err != nil {
		return false // it is an EXPLAIN itself
	}
	defer finalize(program)
	const opcode, p1, p2 = 1, 2, 3
	for program.Step() {
		switch string(program.ColumnRawText(opcode)) {
		case "Transaction":
			if program.ColumnInt(p1) == 0 && program.ColumnInt(p2) != 0 {
				return true
			}
		case "Vacuum":
			return program.ColumnInt(p1) == 0 && program.ColumnInt(p2) == 0
		}
	}
	return false
}
