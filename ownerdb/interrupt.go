package ownerdb

import (
	"context"
	"sync"
)

// interrupt returns the context that the engine polls during a call: it ends
// with the call's own, or when the pool lets go.
func (p *pool) interrupt(call context.Context) context.Context {
	if call == context.Background() {
		return p.ctx
	}
	return &either{Context: call, pool: p.ctx}
}

// An either ends with the first of two contexts. The engine only polls Err, so
// a query pays for no channel unless a callback asks for Done.
type either struct {
	context.Context
	pool context.Context

	once sync.Once
	done <-chan struct{}
}

func (e *either) Err() error {
	if err := e.pool.Err(); err != nil {
		return err
	}
	return e.Context.Err()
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
