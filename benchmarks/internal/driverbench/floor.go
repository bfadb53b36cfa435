package driverbench

import (
	"errors"

	"github.com/ncruces/go-sqlite3"
)

const floorName = "the engine with no driver"

// A floor runs a workload's statement on the engine itself: compiled once, with
// no database/sql, and reading no column. It takes the read lock for each query.
type floor struct {
	engine *sqlite3.Conn
	client *client
}

func newFloor(path string, users int) (*floor, error) {
	engine, err := sqlite3.Open(path)
	return &floor{engine, newClient(nil, users)}, err
}

func (f *floor) point(ops int) error { return f.repeat(pointSQL+"?", ops) }
func (f *floor) join(ops int) error  { return f.repeat(joinSQL, ops) }

func (f *floor) insert(ops int) (err error) {
	defer f.engine.Begin().End(&err)
	return f.repeat(insertSQL, ops)
}

func (f *floor) repeat(query string, ops int) error {
	s, _, err := f.engine.Prepare(query)
	if err != nil {
		return err
	}
	insert := s.BindCount() > 1
	for i := 0; i < ops && err == nil; i++ {
		if insert {
			err = errors.Join(s.BindText(2, "purchase"), s.BindFloat(3, float64(i)))
		}
		err = errors.Join(err, s.BindInt(1, f.client.user()), s.Exec())
	}
	return errors.Join(err, s.Close())
}
