package ownerdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/internal/proc"
	"github.com/ownerdb/ownerdb/vfs"
)

// Options say how [Open] owns a database. A field may also be given by its key
// in the data source name, but the two must not disagree.
type Options struct {
	// Label names this owner in "ownerdb status" and in errors. Key: _owner.
	Label string

	// Lifetime says when gc may remove the database once it is free:
	// "ephemeral", a duration such as "14d", "none" or "keep". Empty means
	// "none". No open shortens a lifetime that another owner has named.
	// Key: _owner_lifetime.
	Lifetime string

	// Singleton makes Open fail with a [*SingletonError] while another
	// singleton has the database. Key: _owner_singleton.
	Singleton bool

	// Wait is how long to wait for a fence to lift before failing with a
	// [*FencedError]. Zero means 5 seconds, and a negative value not at all.
	// Key: _owner_wait.
	Wait time.Duration

	// ReadyWithin, if positive, makes the pool let go unless [DB.Ready] is
	// called within that time of the call to Open.
	ReadyWithin time.Duration

	// TiedToParent makes the pool let go when the process that started this
	// one dies, also behind an npx, uvx or sh -c wrapper.
	TiedToParent bool

	// OnConnect is called on each new connection, after the pragmas of the data
	// source name. An error fails the connection. It may register functions
	// and hooks, but only they may use the connection after it returns.
	OnConnect func(*sqlite3.Conn) error
}

// over lays o over the options read from a data source name.
func (o Options) over(named vfs.Options) (vfs.Options, error) {
	named.Singleton = named.Singleton || o.Singleton
	named.TiedToParent = o.TiedToParent
	named.ReadyWithin = o.ReadyWithin
	if o.ReadyWithin < 0 {
		return named, fmt.Errorf("the option ReadyWithin is negative: %v", o.ReadyWithin)
	}
	return named, errors.Join(
		merge(&named.Label, o.Label, "Label", "_owner"),
		merge(&named.Lifetime, o.Lifetime, "Lifetime", "_owner_lifetime"),
		merge(&named.Wait, o.Wait, "Wait", "_owner_wait"))
}

func merge[T comparable](named *T, option T, field, key string) error {
	var unset T
	if option == unset {
		return nil
	}
	if *named != unset && *named != option {
		return fmt.Errorf("the option %s is %v but %s is %v: give one", field, option, key, *named)
	}
	*named = option
	return nil
}

// A DB is a pool that can let go of its database.
//
// Letting go interrupts every statement, rolls back every transaction, closes
// every connection whoever holds it, releases the database, and closes
// [DB.Done]. Later calls fail with [DB.Err].
type DB struct {
	*sql.DB
	pool *pool

	mu    sync.Mutex // decides between Ready and its deadline
	ready bool
}

// Open claims the database that the data source name names, creating it if
// need be, and connects to it.
func Open(name string, o Options) (*DB, error) {
	return OpenContext(context.Background(), name, o)
}

// OpenContext is like [Open]. The context bounds the opening only.
func OpenContext(ctx context.Context, name string, o Options) (*DB, error) {
	start := time.Now()
	p, err := newPool(ctx, name, o)
	if err != nil {
		return nil, err
	}
	db := &DB{DB: sql.OpenDB(p), pool: p}
	if o.TiedToParent {
		go db.watchParent(proc.ParentGone(p.ctx))
	}
	if o.ReadyWithin > 0 {
		deadline := time.AfterFunc(o.ReadyWithin-time.Since(start), func() { db.expire(o.ReadyWithin) })
		context.AfterFunc(p.ctx, func() { deadline.Stop() })
	}
	if err := db.PingContext(ctx); err != nil {
		_ = db.Close() // err is the cause
		return nil, err
	}
	return db, nil
}

func (db *DB) watchParent(gone <-chan struct{}) {
	select {
	case <-gone:
		db.pool.letGo(ErrParentGone)
	case <-db.pool.ctx.Done():
	}
}

func (db *DB) expire(within time.Duration) {
	db.mu.Lock()
	late := !db.ready
	if late {
		db.pool.stop(fmt.Errorf("%w (%v)", ErrNotReady, within))
	}
	db.mu.Unlock()
	if late {
		db.pool.letGo(ErrNotReady)
	}
}

// Ready reports that the program has finished starting, which lifts the
// deadline of [Options.ReadyWithin] and shows the owner as ready. If the pool
// has let go already, it returns why.
func (db *DB) Ready() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if err := db.pool.stopped(); err != nil {
		return err
	}
	db.ready = true
	return db.pool.owner.Ready()
}

// Done returns a channel that is closed once the last connection is closed and
// the database is released.
func (db *DB) Done() <-chan struct{} { return db.pool.done }

// Asked returns a channel that is closed when a drain waits for this database:
// a command wants it free, and keeps new owners out meanwhile. Call [DB.Close]
// to give way, or do nothing to refuse. Once that drain has ended, Asked
// returns a new channel. Closing the pool does not close the channel, so select
// on [DB.Done] too.
func (db *DB) Asked() <-chan struct{} { return db.pool.owner.Asked() }

// Err returns nil until the pool starts to let go, and then the reason, which
// matches [ErrNotReady], [ErrParentGone] or [ErrClosed].
func (db *DB) Err() error { return db.pool.stopped() }

// Close lets go. Unlike [sql.DB.Close], it does not leave open a connection
// that has a transaction or rows. It waits for callbacks that are using a
// connection, so they must not call it. [Conn] has the one case in which Done
// closes after Close has returned.
func (db *DB) Close() error {
	db.pool.letGo(ErrClosed)
	return db.DB.Close()
}

// Conn is [sql.DB.Conn]. Taking the connection here lets the pool close it as
// soon as no [sql.Conn.Raw] callback is running; see [Conn].
func (db *DB) Conn(ctx context.Context) (*sql.Conn, error) {
	holder, err := db.DB.Conn(ctx)
	if err != nil {
		return nil, err
	}
	err = holder.Raw(func(c any) error {
		c.(*conn).heldBy(holder)
		return nil
	})
	return holder, err
}
