package ownerdb

import (
	"context"
	"database/sql/driver"
	"slices"

	"github.com/ownerdb/ownerdb/ownerdb/internal/sqltext"
)

// A prepared is what Prepare returns. It gives the results that its text would
// give to Exec or Query. It keeps a statement of its own, safe from eviction,
// under the same rules as the cache.
type prepared struct {
	c      *conn
	query  string
	inputs int
	own    *statement // nil for a script, a pragma or a schema change
}

var _ interface {
	driver.StmtExecContext
	driver.StmtQueryContext
} = (*prepared)(nil)

func (c *conn) Prepare(query string) (driver.Stmt, error) {
	return c.PrepareContext(context.Background(), query)
}

func (c *conn) PrepareContext(ctx context.Context, query string) (_ driver.Stmt, err error) {
	defer c.leave(ctx, &err)
	if err := c.enter(c.interrupt(ctx)); err != nil {
		return nil, err
	}
	p := &prepared{c: c, query: query, inputs: -1}
	script := sqltext.Split(query)
	if len(script) == 0 || script[0].Kind == sqltext.Pragma {
		return p, nil
	}

	// The first statement is compiled now, so that its errors show now.
	first := script[0]
	if len(script) > 1 {
		s, err := c.acquire(first.Text, first)
		if err != nil {
			return nil, err
		}
		return p, c.release(s)
	}
	if !slices.ContainsFunc(first.Params, func(p sqltext.Param) bool { return p.Name != "" && p.Name[0] != '?' }) {
		p.inputs = len(first.Params)
	}
	if err := p.adopt(first); err != nil {
		return nil, err
	}
	return p, nil
}

// adopt makes source the statement that p keeps, if it may be kept.
func (p *prepared) adopt(source sqltext.Statement) (err error) {
	s := p.c.cache.take(p.query)
	if s == nil {
		if s, err = p.c.compile(source, true); err != nil {
			return err
		}
	}
	if s.reusable {
		p.c.cache.remove(s)
		p.own, s.owned = s, true
	}
	return p.c.release(s)
}

// disown gives p's statement to the cache, or closes it.
func (p *prepared) disown() {
	s, cache := p.own, &p.c.cache
	p.own, s.owned = nil, false
	if s.Stmt != nil && s.epoch == cache.epoch {
		cache.add(p.query, s)
	}
	if !s.cached() && !s.inUse {
		s.close()
	}
}

func (p *prepared) run(args []driver.NamedValue) (_ *statement, row bool, err error) {
	if s := p.own; s != nil && (s.Stmt == nil || s.epoch != p.c.cache.epoch) {
		p.disown()
		if err := p.adopt(s.source[0]); err != nil {
			return nil, false, err
		}
	}
	s := p.own
	if s == nil || s.inUse {
		return p.c.run(p.query, args)
	}
	s.inUse = true
	row, err = p.c.startAlone(s, args)
	return s, row, err
}

func (p *prepared) NumInput() int { return p.inputs }

func (p *prepared) Close() error {
	p.c.mu.Lock()
	defer p.c.mu.Unlock()
	if p.own != nil && p.c.engine != nil {
		p.disown()
	}
	return nil
}

func (p *prepared) ExecContext(ctx context.Context, args []driver.NamedValue) (_ driver.Result, err error) {
	c := p.c
	defer c.leave(ctx, &err)
	if err := c.enter(c.interrupt(ctx)); err != nil {
		return nil, err
	}
	return c.result(c.complete(p.run(args)))
}

func (p *prepared) QueryContext(ctx context.Context, args []driver.NamedValue) (_ driver.Rows, err error) {
	c := p.c
	defer c.leave(ctx, &err)
	if err := c.enter(c.interrupt(ctx)); err != nil {
		return nil, err
	}
	s, row, err := p.run(args)
	if err != nil {
		return nil, err
	}
	return c.newRows(ctx, s, row)
}

func (p *prepared) Exec(args []driver.Value) (driver.Result, error) {
	return p.ExecContext(context.Background(), positional(args))
}

func (p *prepared) Query(args []driver.Value) (driver.Rows, error) {
	return p.QueryContext(context.Background(), positional(args))
}

func positional(args []driver.Value) []driver.NamedValue {
	values := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		values[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	return values
}
