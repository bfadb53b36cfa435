package ownerdb

import (
	"errors"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/ownerdb/internal/sqltext"
)

// keepReadFor is the longest that a read transaction is kept for further queries. Only tests change it.
var keepReadFor = time.Millisecond

// A keptRead is a read transaction in WAL mode that outlasts its query, since
// taking and dropping the read lock is half the cost of a small one.
//
// Every commit, by any process, changes the header of the WAL's index before it
// returns. The header is read before the transaction begins and again before
// each query, so while it is the same, the transaction has missed no commit.
type keptRead struct {
	open   bool
	holder *sqlite3.Stmt // keeps the transaction open by being left on its row
	header walHeader     // as last read
	readAt time.Time     // of the last query that had no kept transaction
	due    bool          // see later
	denied bool          // the program's authorizer has refused the holder

	write   *statement // the last that wrote outside a transaction
	writeAt time.Time
}

// https://sqlite.org/walformat.html#the_wal_index_header
type walHeader [48]byte

// prepareRead comes before each statement, and leaves a transaction open only if s may use it.
func (c *conn) prepareRead(s *statement) {
	k := &c.kept
	if c.turn.held == writing && !k.open {
		return
	}
	// No reusable query was compiled with another database attached, which the header says nothing of.
	plain := s.reusable && s.readOnly && s.source[0].Kind == sqltext.Data && c.main != nil && !c.lent
	if !plain || !k.open && !c.engine.GetAutocommit() {
		if c.repeatsWrite(s) && c.turn.ticket.TakeAgain() {
			c.keepReadForWrite()
		} else {
			c.endKeptRead()
		}
		return
	}
	index := c.main.WALIndex()
	if index == 0 {
		return
	}
	if header := walHeader(c.heap.From(index)); header != k.header {
		k.header = header
		c.endKeptRead()
		return
	}
	if !k.open {
		last := k.readAt
		k.readAt = time.Now()
		// Queries that are far apart gain nothing. Rows that are open may have an older snapshot.
		if k.readAt.Sub(last) < keepReadFor/4 && c.engine.TxnState("") == sqlite3.TXN_NONE {
			c.beginKeptRead()
		}
	}
}

// repeatsWrite notes a write outside a transaction, BEGIN IMMEDIATE among them, and reports whether
// the connection has just made the same one in WAL mode, and quickly.
func (c *conn) repeatsWrite(s *statement) bool {
	k := &c.kept
	if c.turn.held != notHeld || s.readOnly || !s.reusable || c.lent || !c.engine.GetAutocommit() {
		return false
	}
	last, lastAt := k.write, k.writeAt
	k.write, k.writeAt = s, time.Now()
	if s != last || k.writeAt.Sub(lastAt) >= keepReadFor/4 || !c.inWAL() || c.mainLock(s) != sqlite3.TXN_WRITE {
		return false
	}
	// A WAL hook of the program's own could not checkpoint inside a read transaction.
	return !c.settings().queryOnly && c.set.checkpointEvery > 0
}

// keepReadForWrite is for a repeated write that has got the turn, with no peer's write in between.
// A read transaction saves it two of its four system calls on locks.
//
// The write needs no look at the header: if another process has committed, SQLite refuses it.
// Its own commit changes the header, so the next query ends the transaction.
func (c *conn) keepReadForWrite() {
	c.turn.held = taken
	if c.engine.TxnState("") == sqlite3.TXN_NONE {
		c.beginKeptRead()
	}
}

// keptReadInTheWay reports whether a write that has failed with err, and been rolled back, may succeed without the kept
// transaction. In one, SQLite does not wait for another process, and a large write needs a temporary file for its journal.
func (c *conn) keptReadInTheWay(s *statement, err error) bool {
	return c.kept.open && !s.readOnly &&
		(errors.Is(err, sqlite3.BUSY) || errors.Is(err, sqlite3.IOERR_GETTEMPPATH) || errors.Is(err, sqlite3.FULL))
}

// beginKeptRead leaves it to the query to report a failure.
func (c *conn) beginKeptRead() {
	k := &c.kept
	if k.holder == nil && !k.denied {
		// SQLite cannot reload a changed schema while the holder is on its row. So the holder names
		// a table, which makes it check the schema first, but stops before it has opened that table.
		holder, _, err := c.engine.Prepare("SELECT 1 UNION ALL SELECT 1 FROM main.sqlite_schema")
		k.holder, k.denied = holder, errors.Is(err, sqlite3.AUTH)
	}
	if k.holder == nil {
		return
	}
	c.noteReading()
	if k.open = k.holder.Step(); !k.open {
		_ = k.holder.Reset()
	} else if !k.due {
		c.later(&k.due, keepReadFor, c.endKeptRead)
	}
}

func (c *conn) endKeptRead() {
	if c.kept.open {
		c.kept.open = false
		_ = c.kept.holder.Reset() // its step had succeeded
		c.noteNotReading()
	}
}

// endKeptReads ends those of the peers that are between calls, ahead of a checkpoint.
func (c *conn) endKeptReads() {
	for _, other := range c.peers.others(c) {
		if other.mu.TryLock() {
			other.between(other.endKeptRead)
		}
	}
}

// inWAL reports whether the main database is in WAL mode, and shared with others.
func (c *conn) inWAL() bool { return c.main != nil && c.main.WALIndex() != 0 }
