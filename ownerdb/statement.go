package ownerdb

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/ownerdb/internal/sqltext"
)

// A statement is one compiled SQL statement.
type statement struct {
	*sqlite3.Stmt // nil once closed
	source        [1]sqltext.Statement
	columns       *columns

	readOnly  bool
	lockKnown bool // see mainLock
	mainLock  sqlite3.TxnState

	reusable bool   // it may run again, while the cache's epoch lasts
	epoch    uint64 // when it was compiled
	inUse    bool
	owned    bool // a prepared statement keeps it

	key          string
	older, newer *statement
}

func (s *statement) cached() bool { return s.older != nil }

func (s *statement) close() {
	finalize(s.Stmt)
	s.Stmt = nil
}

// acquire returns source compiled and marked as in use, from the cache if that
// has it under key.
func (c *conn) acquire(key string, source sqltext.Statement) (*statement, error) {
	if s := c.cache.take(key); s != nil {
		return s, nil
	}
	s, err := c.compile(source, c.cache.wants(key))
	if err == nil && s.reusable {
		c.cache.add(key, s)
	}
	return s, err
}

// compile compiles source, to be reusable if keep is set and that is safe.
func (c *conn) compile(source sqltext.Statement, keep bool) (_ *statement, err error) {
	c.endKeptRead() // it may have an old schema
	switch source.Kind {
	case sqltext.Data:
		if keep {
			keep, err = c.settled()
		}
	case sqltext.Pragma, sqltext.Other:
		keep, c.altered = false, true
		c.cache.flush()
	}
	if err == nil {
		err = c.loadExtensionsFor(source)
	}
	if err != nil {
		return nil, err
	}

	var flags sqlite3.PrepareFlag
	if keep {
		flags = sqlite3.PREPARE_PERSISTENT
		source = sqltext.Split(strings.Clone(source.Text))[0] // lets go of the script around it
	}
	c.reserveBeforeCompiling(&source)
	if source.Kind == sqltext.Pragma { // only now, since reserving reads the settings that this forgets
		c.beforePragma(source.PragmaName())
	}
	stmt, tail, err := c.engine.PrepareFlags(source.Text, flags)
	for err != nil && c.loadMissing(err) {
		c.reserveBeforeCompiling(&source)
		stmt, tail, err = c.engine.PrepareFlags(source.Text, flags)
	}
	if err != nil {
		return nil, err
	}
	if stmt == nil || stmt.BindCount() != len(source.Params) || len(sqltext.Split(tail)) > 0 {
		finalize(stmt)
		return nil, fmt.Errorf("ownerdb: cannot tell where this statement and its parameters end: %.80q", source.Text)
	}
	return &statement{
		Stmt: stmt, source: [1]sqltext.Statement{source}, readOnly: stmt.ReadOnly(),
		reusable: keep, epoch: c.cache.epoch, inUse: true,
	}, nil
}

func (c *conn) beforePragma(name string) {
	switch name {
	case "defer_foreign_keys":
		c.cache.deferred = true
	case "busy_timeout", "query_only", "wal_autocheckpoint":
		c.forgetSettings()
	case "journal_size_limit":
		c.limitWAL()
	case "wal_checkpoint":
		c.endKeptReads()
	}
}

const firstAttached = 2 // the number of a schema, after main and temp

// settled reports whether a statement compiled now may be kept; see [cache].
func (c *conn) settled() (bool, error) {
	if c.cache.deferred {
		on, err := c.ask("PRAGMA defer_foreign_keys")
		if err != nil {
			return false, err
		}
		c.cache.deferred = len(on) != 1 || on[0] != "0"
	}
	return !c.cache.deferred && c.engine.DBName(firstAttached) == "", nil
}

// release ends a use of s, and returns any error in finishing it: an
// unfinished write commits here.
func (c *conn) release(s *statement) error {
	if s.Stmt == nil || c.engine == nil {
		return nil
	}
	c.running = s
	commits := s.unfinishedWrite() && c.engine.GetAutocommit()
	err := s.Reset()
	s.inUse = false
	if !s.cached() && !s.owned {
		s.close()
	} else if len(s.source[0].Params) > 0 {
		_ = s.ClearBindings() // frees large values; it cannot fail
	}
	if commits && c.set.checkpointEvery > 0 {
		_ = c.engine.Exec("SELECT 0") // SQLite calls the WAL hook only when a statement runs to its end
	}
	c.checkpointIfDue()
	c.reviewTurn()
	return err
}

// unfinishedWrite reports whether s has changed rows and has more to return,
// as with RETURNING.
func (s *statement) unfinishedWrite() bool {
	return s.Stmt != nil && s.source[0].Kind == sqltext.Data && !s.readOnly && s.Busy()
}

// undo comes before the release of a statement whose caller gets an error. If
// releasing it would commit, undo rolls back the transaction, as SQLite does
// when it interrupts a write.
func (c *conn) undo(s *statement) {
	if !s.unfinishedWrite() {
		return
	}
	c.engine.SetInterrupt(context.Background())
	if c.engine.GetAutocommit() && c.engine.Exec("BEGIN") != nil { // only then can SQL roll back
		_ = c.shut() // which commits nothing
		return
	}
	_ = s.Reset() // the caller has the cause
	_ = c.rollback()
}

// start binds s and takes its first step. It releases s if it fails.
func (c *conn) start(s *statement, args *arguments) (row bool, err error) {
	c.running = s
	controls, outside := s.source[0].Kind == sqltext.Transaction, c.engine.GetAutocommit()
	c.began, c.tx.within = c.began || controls && outside, !controls && !outside
	if err = c.tx.admit(s); err == nil {
		err = args.bind(s, &c.pool.config.Times)
	}
	if err == nil {
		c.prepareRead(s)
		row = c.stepInTurn(s)
		if err = s.Err(); err != nil {
			row, err = c.retry(s, err)
			c.turn.unused = c.turn.held != notHeld && errors.Is(err, sqlite3.BUSY)
		}
	}
	if err != nil {
		c.tx.refused = controls && !errors.Is(err, sqlite3.ERROR) // which is a mistake in the SQL, such as a second BEGIN
		_ = c.release(s)                                          // repeats err
	}
	return row, err
}

// retry takes the first step again, where its failure err can be mended.
func (c *conn) retry(s *statement, err error) (bool, error) {
	again := func() bool {
		_ = s.Reset() // repeats err
		row := s.Step()
		err = s.Err()
		return row
	}
	if c.keptReadInTheWay(s, err) {
		c.endKeptRead()
		c.noteReading()
		if row := again(); err == nil {
			return row, nil
		}
	}
	for c.loadMissing(err) {
		if row := again(); err == nil {
			return row, nil
		}
	}

	locked := func() bool { return errors.Is(err, sqlite3.BUSY) && !errors.Is(err, sqlite3.BUSY_SNAPSHOT) }
	if !locked() || !c.failedWithoutWaiting(s) {
		return false, err
	}
	for deadline := time.Now().Add(c.settings().busyTimeout); locked() && time.Now().Before(deadline); {
		_ = s.Reset() // outside a transaction, drops the read lock
		time.Sleep(rand.N(2 * time.Millisecond))
		if row := again(); err == nil {
			return row, nil
		}
	}
	return false, err
}

// failedWithoutWaiting reports whether s found the database locked where SQLite
// does not wait, because s has a read lock, and yet waiting can succeed.
func (c *conn) failedWithoutWaiting(s *statement) bool {
	source := s.source[0]
	if c.engine.GetAutocommit() {
		// Two connections are both switching a file to WAL.
		return source.Kind == sqltext.Pragma && source.PragmaName() == "journal_mode"
	}
	// In WAL mode a reader or a checkpoint can hold the write lock for a moment, and commit nothing.
	return c.turn.held == taken && c.mainState() == sqlite3.TXN_READ && (c.inWAL() || c.pool.config.Memory)
}
