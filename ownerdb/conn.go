package ownerdb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/ownerdb/internal/heap"
)

// A conn is one connection. database/sql uses it from one goroutine at a time,
// but letting go closes it from another, and that unmaps the engine's memory.
// So the engine is touched only between enter and leave, and nothing that
// points into its memory is ever handed out.
type conn struct {
	pool *pool

	mu     sync.Mutex
	engine *sqlite3.Conn // nil once closed
	main   ownedFile     // nil if the database is no file
	cache  cache
	tx     txState
	loaded [len(extensions)]bool

	peers        *peers
	turn         turnState
	set          settings
	kept         keptRead
	walLimited   bool
	walPages     int          // the WAL's length after a commit that checkpointIfDue has yet to see
	readingSince atomic.Int64 // the peers' era in which its transaction began, or 0
	altered      bool         // it may have a setting, a temporary table or an attachment of its own
	spare        bool         // database/sql has closed it, and the pool has kept it

	background either // interrupts the calls that have no context of their own

	running *statement // what the current call is using
	began   bool       // the current call has begun a transaction
	faults  bool       // the caller's own debug.SetPanicOnFault
	wrecked bool       // a panic has unwound the engine, which must not run again

	unread    []*rows
	unreadDue bool
	heap      heap.Heap
	trimmedAt int // the heap's size then
	trimDue   bool

	holder  *sql.Conn     // set while DB.Conn's caller has the connection
	lent    bool          // a Raw callback may be using the engine, without mu
	standIn *sqlite3.Conn // what Raw returns once the engine is closed
}

var _ interface {
	Conn
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
	driver.Validator
} = (*conn)(nil)

var errConnClosed = errors.New("ownerdb: the connection is closed")

// enter starts a call, which the given context interrupts. Whatever it
// returns, the caller must have deferred leave.
func (c *conn) enter(interrupt context.Context) error {
	c.mu.Lock()
	c.catchFaults()
	if err := c.pool.stopped(); err != nil {
		return err
	}
	if c.engine == nil {
		return errConnClosed
	}
	c.engine.SetInterrupt(interrupt)
	return nil
}

// catchFaults makes a failed read of a mapped file a panic, which survive turns
// into an error, until settle. Otherwise it would end the process.
func (c *conn) catchFaults() { c.faults = debug.SetPanicOnFault(true) }

// leave ends a call made with ctx. It must be deferred directly.
func (c *conn) leave(ctx context.Context, err *error) {
	panicked := recover()
	if s := c.running; panicked == nil && *err == nil && s != nil && !s.inUse && !c.tx.tidying && !c.lent && c.engine != nil && c.heap.Size() < largeHeap {
		c.leaveQuickly() // release has reviewed the turn
		return
	}
	defer c.mu.Unlock()
	c.settle(ctx, panicked, err)
}

// leaveQuickly is all that leave comes to after a call that went well, where there is nothing to give back
// and the connection is not lent. The whole of leave would cost a scan or a bulk insert a few percent.
func (c *conn) leaveQuickly() {
	c.running, c.began, c.tx.givenUp, c.tx.refused = nil, false, false, false
	debug.SetPanicOnFault(c.faults)
	c.mu.Unlock()
}

// settle turns a call's failure, or its running out of memory, into the error
// that the caller sees. A call that fails takes with it a transaction that it
// began, which would otherwise swallow the writes of the connection's next user.
func (c *conn) settle(ctx context.Context, panicked any, err *error) {
	defer debug.SetPanicOnFault(c.faults)
	if panicked != nil {
		*err = c.survive(panicked)
	}
	if *err != nil && c.engine != nil {
		c.endKeptRead()
	}
	c.noteOutcome(ctx, *err)
	if *err != nil && c.began && c.engine != nil {
		_ = c.rollback() // *err is the cause
	}
	if s := c.running; s != nil && (!s.inUse || s.Stmt == nil) && c.engine != nil {
		c.giveBackMemory()
	}
	// A statement that ran well has been reviewed by release, or is still reading.
	if *err != nil || c.running == nil || c.turn.held != notHeld {
		c.reviewTurn()
	}
	c.running, c.began = nil, false
	if *err != nil {
		*err = c.explain(ctx, *err)
	}
	if c.lent && c.engine != nil {
		c.engine.SetInterrupt(c.pool.ctx)
	}
}

func (c *conn) explain(ctx context.Context, err error) error {
	if c.tx.open && c.engine != nil && c.engine.GetAutocommit() {
		c.tx.aborted = true
	}
	if errors.Is(err, sqlite3.INTERRUPT) || errors.Is(err, sqlite3.BUSY) || errors.Is(err, context.Canceled) {
		if reason := c.pool.stopped(); reason != nil {
			return reason
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if c.tx.open && c.tx.ctx.Err() != nil {
			return c.tx.ctx.Err()
		}
	}
	if errors.Is(err, sqlite3.READONLY_DBMOVED) && !errors.Is(err, sqlite3.CANTOPEN) && c.engine != nil {
		return c.movedError()
	}
	return fromEngine(err)
}

func (c *conn) Ping(ctx context.Context) (err error) {
	defer c.leave(ctx, &err)
	return c.enter(c.pool.ctx)
}

// IsValid is called as the connection returns to the pool, which is after any
// Raw callback.
func (c *conn) IsValid() bool {
	c.endSession()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.holder = nil
	c.takeBack()
	return c.engine != nil && c.pool.stopped() == nil && !c.outdated()
}

// ResetSession sends database/sql on to Connect, which says why the pool has
// let go, or opens the database that has replaced this connection's.
func (c *conn) ResetSession(context.Context) error {
	if c.pool.stopped() != nil || c.outdated() {
		return driver.ErrBadConn
	}
	return nil
}

func (c *conn) Close() error {
	defer c.pool.closeLoneSpares()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.spare = c.spare || c.likeNew() && c.pool.keepSpare(c); c.spare {
		return nil
	}
	_ = c.standIn.Close() // it holds nothing
	c.standIn = nil
	return fromEngine(c.shut())
}

// evict closes the connection under whoever holds it, once the pool has
// stopped. A connection that is lent is closed when Raw's callback is known to
// be over: at once if its holder is known, else when it returns to the pool.
func (c *conn) evict() {
	c.mu.Lock()
	holder, lent := c.holder, c.lent
	if !lent {
		_ = c.shut() // nobody is left to tell
	}
	c.mu.Unlock()
	if lent && holder != nil {
		// This fails only if the holder is closing, which closes c too.
		_ = holder.Raw(func(any) error { return c.Close() })
	}
}

// shut closes the engine's connection and tells the pool.
func (c *conn) shut() error {
	if c.engine == nil {
		return nil
	}
	defer c.pool.remove(c, false)
	return c.closeEngine()
}

// closeEngine closes the engine's connection, which rolls back.
func (c *conn) closeEngine() (err error) {
	engine := c.engine
	if engine == nil {
		return nil
	}
	c.engine, c.cache, c.lent, c.unread, c.kept = nil, cache{}, false, nil, keptRead{}
	defer c.leavePeers()
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if v := recover(); isFault(v) {
			_ = engine.Close() // now it closes the files without running SQLite
			err = errFault()
		} else if v != nil {
			panic(v)
		}
	}()
	engine.SetInterrupt(c.pool.ctx)
	if !c.wrecked {
		// Finalizing an unfinished write would commit it.
		engine.CommitHook(func() bool { return false })
		for _, s := range slices.Collect(engine.Stmts()) {
			finalize(s)
		}
	}
	// The last connection to close moves the WAL into the database. Of two
	// that close at once, each would leave that to the other.
	c.pool.closing.Lock()
	defer c.pool.closing.Unlock()
	return engine.Close()
}
