// Package ownerdb is a database/sql driver for SQLite, without cgo, whose pools
// own their database: while a pool is open, "ownerdb gc" and package cleanup
// will not remove it, and once the process is gone it is free at once.
//
//	import _ "github.com/ownerdb/ownerdb/ownerdb"
//
//	db, err := sql.Open("ownerdb", "app.db?_owner=web&_owner_lifetime=14d")
//
// It takes the data source names of mattn/go-sqlite3 and modernc.org/sqlite,
// and links into one program beside either. [Open] adds singletons that let go
// by themselves, a connect hook and backups.
//
// The reference is docs/driver.md in the repository.
package ownerdb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
)

// DriverName is the name under which [Driver] is registered with database/sql.
const DriverName = "ownerdb"

func init() { sql.Register(DriverName, Driver{}) }

// Driver is the database/sql driver.
type Driver struct{}

var _ driver.DriverContext = Driver{}

// OpenConnector checks the data source name and, if the database exists, claims
// it. The connector is an [io.Closer], which [sql.DB.Close] closes.
func (Driver) OpenConnector(name string) (driver.Connector, error) {
	p, err := newPool(context.Background(), name, Options{})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Open opens one connection, which owns the database until it is closed.
// database/sql calls [Driver.OpenConnector] instead, so that a pool has one
// claim and keeps it between connections.
func (Driver) Open(name string) (driver.Conn, error) {
	p, err := newPool(context.Background(), name, Options{})
	if err != nil {
		return nil, err
	}
	c, err := p.Connect(context.Background())
	if closeErr := p.Close(); closeErr != nil {
		err = errors.Join(err, closeErr)
	}
	return c, err
}
