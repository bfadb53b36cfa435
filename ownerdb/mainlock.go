package ownerdb

import (
	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/ownerdb/internal/sqltext"
)

// mainLock returns the lock that s is expected to take on the main database. One that is not read-only may
// write only to a temporary or attached database, be a VACUUM INTO, or create what exists already.
func (c *conn) mainLock(s *statement) sqlite3.TxnState {
	if !s.lockKnown {
		s.lockKnown, s.mainLock = true, c.findMainLock(&s.source[0], s.readOnly)
	}
	return s.mainLock
}

func (c *conn) findMainLock(source *sqltext.Statement, readOnly bool) sqlite3.TxnState {
	switch kind := source.Kind; {
	case readOnly && (kind == sqltext.Data || kind == sqltext.Pragma && source.PragmaName() != "defer_foreign_keys"):
		return sqlite3.TXN_READ
	case readOnly, kind == sqltext.Pragma && !pragmaWritesMain(source):
		return sqlite3.TXN_NONE
	case kind == sqltext.Other, kind == sqltext.Data && (c.engine.Filename("temp") != nil || c.engine.DBName(firstAttached) != ""):
		return c.mainLockInProgram(source.Text)
	}
	return sqlite3.TXN_WRITE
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
func (c *conn) mainLockInProgram(query string) sqlite3.TxnState {
	lock := sqlite3.TXN_NONE
	program, _, err := c.engine.Prepare("EXPLAIN " + query)
	if err != nil {
		return lock // it is an EXPLAIN itself
	}
	defer finalize(program)
	const opcode, p1, p2 = 1, 2, 3
	for program.Step() {
		main, second := program.ColumnInt(p1) == 0, program.ColumnInt(p2)
		switch op := string(program.ColumnRawText(opcode)); {
		case main && (op == "Transaction" && second != 0 || op == "Vacuum" && second == 0):
			return sqlite3.TXN_WRITE
		case main && op == "Transaction":
			lock = sqlite3.TXN_READ
		}
	}
	return lock
}
