package ownerdb

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/ownerdb/internal/dsn"
	"github.com/ownerdb/ownerdb/vfs"
)

// A pool is the connector behind one [sql.DB]. It holds the claim, and knows
// every connection, which database/sql forgets once they are in use.
//
// Lock order: pool.sweeping, then conn.mu, then pool.closing or pool.mu.
type pool struct {
	config    *dsn.Config
	onConnect func(*sqlite3.Conn) error
	ownership vfs.Options
	target

	ctx  context.Context // ends when the pool starts to let go; its cause is why
	stop context.CancelCauseFunc
	done chan struct{}

	proven atomic.Bool // a connection has read the database

	closing  sync.Mutex // held while the engine closes a connection
	sweeping sync.Mutex // held while spares are closed

	mu         sync.Mutex
	conns      map[*conn]struct{} // open or opening
	spares     spares             // among conns
	closed     bool               // no new connections
	releaseErr error
}

var _ interface {
	driver.Connector
	io.Closer
} = (*pool)(nil)

func newPool(ctx context.Context, name string, o Options) (*pool, error) {
	config, ownership, err := parseName(name)
	if err == nil {
		ownership, err = o.over(ownership)
	}
	if err != nil {
		return nil, fmt.Errorf("ownerdb: %w", err)
	}
	p := &pool{config: config, ownership: ownership, onConnect: o.OnConnect, done: make(chan struct{}), conns: map[*conn]struct{}{}}
	if p.target, err = claim(ctx, config, ownership); err != nil {
		return nil, err
	}
	p.ctx, p.stop = context.WithCancelCause(context.Background())
	return p, nil
}

func (p *pool) Driver() driver.Driver { return Driver{} }

func (p *pool) Connect(ctx context.Context) (_ driver.Conn, err error) {
	if c := p.takeSpare(); c != nil {
		return c, nil
	}
	c := &conn{pool: p}
	c.background = either{Context: context.Background(), pool: p.ctx, conn: c}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := p.add(c); err != nil {
		return nil, err
	}
	opened := false
	defer func() {
		if !opened {
			_ = c.closeEngine() // err, or a panic, is the cause
			p.remove(c, ctx.Err() == nil && p.stopped() == nil && !errors.Is(err, sqlite3.BUSY))
		}
	}()
	c.catchFaults()
	defer func() { c.settle(ctx, recover(), &err) }()
	if err := c.open(c.interrupt(ctx)); err != nil {
		return nil, err
	}
	opened = true
	p.proven.Store(true)
	return c, nil
}

func (p *pool) add(c *conn) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.stopped(); err != nil {
		return err
	}
	if p.closed {
		return ErrClosed
	}
	p.conns[c] = struct{}{}
	return nil
}

// remove forgets a connection that is really closed, or that failed to open.
// A pool that has only ever failed for good leaves no trace.
func (p *pool) remove(c *conn, failedForGood bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, ok := p.conns[c]; !ok {
		return
	}
	delete(p.conns, c)
	if failedForGood && !p.proven.Load() && len(p.conns) == 0 {
		p.owner.Abandon()
	}
	p.releaseIfUnused()
}

// Close refuses new connections. Those that database/sql has left open go on
// working, and the claim lasts as long as they do.
func (p *pool) Close() error {
	p.mu.Lock()
	if !p.closed {
		p.closed = true
		p.releaseIfUnused()
	}
	p.mu.Unlock()
	p.closeLoneSpares()

	p.mu.Lock()
	defer p.mu.Unlock()
	return p.releaseErr
}

func (p *pool) releaseIfUnused() {
	if p.closed && len(p.conns) == 0 {
		p.stop(ErrClosed)
		p.releaseErr = p.release()
		close(p.done)
	}
}

// stopped returns why the pool is letting go, or nil.
func (p *pool) stopped() error {
	if p.ctx.Err() == nil {
		return nil
	}
	return context.Cause(p.ctx)
}

// letGo interrupts and closes every connection. The first reason given stands.
func (p *pool) letGo(reason error) {
	p.stop(reason)
	_ = p.Close() // kept for sql.DB.Close to return

	p.mu.Lock()
	conns := slices.Collect(maps.Keys(p.conns))
	p.mu.Unlock()

	// Every call ends before any lock is given up. Otherwise a write that was
	// waiting for one could still take it and commit.
	for _, c := range conns {
		c.mu.Lock()
		c.mu.Unlock() //nolint:staticcheck // it only waits
	}
	var wg sync.WaitGroup
	for _, c := range conns {
		wg.Go(c.evict) // one that is lent must not hold up the rest
	}
	wg.Wait()
}
