package ownerdb

import (
	"context"
	"runtime"
	"strings"
	"sync"
)

// interrupt returns the context that the engine polls during a call: it ends
// with the call's own, or when the pool lets go.
func (c *conn) interrupt(call context.Context) context.Context {
	if call == context.Background() {
		return &c.background
	}
	return &either{Context: call, pool: c.pool.ctx, conn: c}
}

// An either ends with the first of a call's context and its pool's. The engine
// only polls Err, so a query pays for no channel unless a callback asks for Done.
type either struct {
	context.Context
	pool context.Context
	conn *conn

	once sync.Once
	done <-chan struct{}
}

// Err hides the end of the context from one poll: the one that SQLite may make
// as a statement returns. The statement has taken effect by then, and may have
// committed, yet SQLite would report it as interrupted.
func (e *either) Err() error {
	err := e.pool.Err()
	if err == nil && e != &e.conn.background {
		err = e.Context.Err()
	}
	if err != nil && polledBySQLite() && e.conn.statementEnded() {
		return nil
	}
	return err
}

// polledBySQLite reports whether SQLite's progress handler called the calling
// function. Any other caller may be a goroutine that must not touch the engine.
func polledBySQLite() bool {
	var pc [1]uintptr
	runtime.Callers(3, pc[:])
	frame, _ := runtime.CallersFrames(pc[:]).Next()
	return strings.HasSuffix(frame.Function, ".Xgo_progress_handler")
}

func (c *conn) statementEnded() bool {
	s := c.running
	return s != nil && s.Stmt != nil && s.inUse && !s.Busy()
}

func (e *either) Done() <-chan struct{} {
	if e.Context.Done() == nil {
		return e.pool.Done()
	}
	e.once.Do(func() {
		merged, cancel := context.WithCancel(e.pool)
		stop := context.AfterFunc(e.Context, cancel)
		context.AfterFunc(merged, func() { stop() })
		e.done = merged.Done()
	})
	return e.done
}
