package ownerdb

import (
	"errors"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/ownerdb/internal/sqltext"
)

// mainLock returns the lock that s is expected to take on the main database. One that is not read-only may
// write only to a temporary or attached database, be a VACUUM INTO, or create what exists already.
func (c *conn) mainLock(s *statement) sqlite3.TxnState {
	if !s.lockKnown {
		s.mainLock = c.findMainLock(&s.source[0], s.readOnly)
		s.lockKnown = c.engine.GetInterrupt().Err() == nil // or else the answer may have been cut short
	}
	return s.mainLock
}

func (c *conn) findMainLock(source *sqltext.Statement, readOnly bool) sqlite3.TxnState {
	switch kind := source.Kind; {
	case readOnly && kind == sqltext.Pragma && source.PragmaName() == "optimize": // it may run an ANALYZE all the same
		return max(c.mainLockInProgram(source), sqlite3.TXN_READ)
	case readOnly && (kind == sqltext.Data || kind == sqltext.Pragma && !defersForeignKeys(source)):
		return sqlite3.TXN_READ
	case readOnly, kind == sqltext.Pragma && !pragmaWritesMain(source):
		return sqlite3.TXN_NONE
	case kind == sqltext.Other:
		lock := c.mainLockInProgram(source)
		if lock == sqlite3.TXN_READ && c.engine.GetAutocommit() && containsFold(source.Text, "exists") {
			return c.mainLockByLatestSchema(source)
		}
		return lock
	case kind == sqltext.Data && c.hasOtherDatabases():
		return c.mainLockInProgram(source)
	}
	return sqlite3.TXN_WRITE
}

// mainLockByLatestSchema is for an IF EXISTS or IF NOT EXISTS that has nothing to do by the connection's copy of
// the schema. A query brings that copy up to date. Any failure of it is the statement's to report.
func (c *conn) mainLockByLatestSchema(source *sqltext.Statement) sqlite3.TxnState {
	var err error
	c.withBusyTimeout(0, func() { _, err = c.ask("SELECT 1 FROM main.sqlite_schema LIMIT 0") })
	if errors.Is(err, sqlite3.BUSY) { // it may write, and has to wait anyway
		return sqlite3.TXN_WRITE
	}
	return c.mainLockInProgram(source)
}

// hasOtherDatabases reports whether the connection has a temporary or an attached database.
func (c *conn) hasOtherDatabases() bool {
	return c.engine.Filename("temp") != nil || c.engine.DBName(firstAttached) != ""
}

// defersForeignKeys is true of the pragma that often follows a BEGIN, and reads nothing.
func defersForeignKeys(source *sqltext.Statement) bool {
	return source.Kind == sqltext.Pragma && source.PragmaName() == "defer_foreign_keys"
}

// pragmaWritesMain is for a pragma that is not read-only.
func pragmaWritesMain(source *sqltext.Statement) bool {
	name, schema := source.PragmaName(), source.PragmaSchema()
	return (schema == "" || schema == "main") && name != "journal_mode" && (name != "wal_checkpoint" ||
		containsFold(source.Text, "full") || containsFold(source.Text, "restart") || containsFold(source.Text, "truncate"))
}

// mainLockInProgram reads the answer from the statement's bytecode.
//
// https://sqlite.org/opcode.html#Transaction
func (c *conn) mainLockInProgram(source *sqltext.Statement) sqlite3.TxnState {
	c.reserveBeforeCompiling(source)
	lock := sqlite3.TXN_NONE
	program, _, err := c.engine.Prepare("EXPLAIN " + source.Text)
	if err != nil {
		return lock // it is an EXPLAIN itself
	}
	defer finalize(program)
	const opcode, p1, p2 = 1, 2, 3
	for program.Step() {
		main, second := program.ColumnInt(p1) == 0, program.ColumnInt(p2)
		switch op := string(program.ColumnRawText(opcode)); {
		case main && (op == "Transaction" && second != 0 || op == "Vacuum" && second == 0), op == "SqlExec" && source.Kind == sqltext.Pragma:
			return sqlite3.TXN_WRITE
		case main && op == "Transaction":
			lock = sqlite3.TXN_READ
		}
	}
	return lock
}
