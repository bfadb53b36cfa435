package driverbench

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"
)

const (
	readers  = 4
	scanRows = 1000
)

// workloads call db.Query and db.Exec as servers do, and prepare nothing.
var workloads = []struct {
	name  string
	ops   int
	run   func(c *client, ops int) error
	floor func(f *floor, ops int) error // set for the three in the geometric mean
}{
	{"point select", 500, each((*client).point), (*floor).point},
	{"insert in a transaction", 5000, (*client).insert, (*floor).insert},
	{"small join", 300, each((*client).join), (*floor).join},
	{"point select with a deadline", 500, each((*client).pointWithDeadline), nil},
	{"point select, never the same SQL", 300, each((*client).pointSpelledOut), nil},
	{"scan 1,000 rows of numbers and text", 8, each((*client).scan), nil},
	{"scan 1,000 rows of times", 8, each((*client).scanTimes), nil},
	{"scan 1,000 rows of blobs", 8, each((*client).scanBlobs), nil},
	{"aggregate 5,000 rows inside SQLite", 4, each((*client).aggregate), nil},
	{"insert, each its own commit", 5, each((*client).commit), nil},
	{"4 readers and a writer, per read", 2000, (*client).mixed, nil},
}

func each(op func(*client) error) func(*client, int) error {
	return func(c *client, ops int) error {
		for range ops {
			if err := op(c); err != nil {
				return err
			}
		}
		return nil
	}
}

// A client asks every driver the same things in the same order.
type client struct {
	db     *sql.DB
	users  int
	random *rand.Rand
	sum    int // of what it has read, to show that the drivers agree
}

func newClient(db *sql.DB, users int) *client {
	return &client{db: db, users: users, random: rand.New(rand.NewPCG(1, 2))}
}

func (c *client) user() int { return 1 + c.random.IntN(c.users) }

const pointSQL = "SELECT name, email, score FROM users WHERE id = "

func (c *client) readUser(row *sql.Row) error {
	var name, email string
	var score float64
	err := row.Scan(&name, &email, &score)
	c.sum += len(name) + len(email) + int(score)
	return err
}

func (c *client) point() error { return c.readUser(c.db.QueryRow(pointSQL+"?", c.user())) }

func (c *client) pointWithDeadline() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return c.readUser(c.db.QueryRowContext(ctx, pointSQL+"?", c.user()))
}

func (c *client) pointSpelledOut() error {
	return c.readUser(c.db.QueryRow(pointSQL + strconv.Itoa(c.user()) + " -- " + strconv.Itoa(c.random.Int())))
}

const insertSQL = "INSERT INTO events(user_id, kind, amount) VALUES (?, ?, ?)"

func (c *client) insert(rows int) error {
	tx, err := c.db.Begin()
	if err != nil {
		return err
	}
	for i := range rows {
		if _, err := tx.Exec(insertSQL, c.user(), "purchase", float64(i)); err != nil {
			return errors.Join(err, tx.Rollback())
		}
	}
	return tx.Commit()
}

func (c *client) commit() error {
	_, err := c.db.Exec(insertSQL, c.user(), "login", 0.5)
	return err
}

// rows scans each row of a query into dest, and adds up what weigh returns.
func (c *client) rows(query string, arg int, weigh func() int, dest ...any) error {
	rows, err := c.db.Query(query, arg)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		c.sum += weigh()
	}
	return rows.Err()
}

const joinSQL = `SELECT u.name, p.title, o.quantity * p.price FROM users u
	JOIN orders o ON o.user_id = u.id JOIN products p ON p.id = o.product_id
	WHERE u.id = ? ORDER BY o.id`

func (c *client) join() error {
	var name, title string
	var total float64
	return c.rows(joinSQL, c.user(), func() int { return len(name) + len(title) + int(total) }, &name, &title, &total)
}

func (c *client) scanUsers(columns string, weigh func() int, dest ...any) error {
	return c.rows("SELECT "+columns+" FROM users WHERE id > ? LIMIT "+strconv.Itoa(scanRows),
		c.random.IntN(c.users-scanRows+1), weigh, dest...)
}

func (c *client) scan() error {
	var id int64
	var name, email string
	var score float64
	return c.scanUsers("id, name, email, score", func() int { return int(id) + len(email) }, &id, &name, &email, &score)
}

func (c *client) scanTimes() error {
	var id int64
	var created time.Time
	return c.scanUsers("id, created", func() int { return created.Second() }, &id, &created)
}

func (c *client) scanBlobs() error {
	var id int64
	var avatar []byte
	return c.scanUsers("id, avatar", func() int { return int(avatar[0]) }, &id, &avatar)
}

func (c *client) aggregate() error {
	var total int
	return c.rows("SELECT sum(quantity) FROM (SELECT * FROM orders WHERE id > ? LIMIT 5000) WHERE product_id % 3 = 0",
		5*c.random.IntN(c.users-scanRows+1), func() int { return total }, &total)
}

// mixed shares out the reads, and commits ten rows for each 200 of them.
func (c *client) mixed(reads int) error {
	errs := make([]error, readers+1)
	var wg sync.WaitGroup
	for i := range errs {
		own := newClient(c.db, c.users)
		own.random = rand.New(rand.NewPCG(c.random.Uint64(), 0))
		wg.Go(func() {
			if i < readers {
				errs[i] = each((*client).point)(own, reads/readers)
			} else {
				errs[i] = each(func(c *client) error { return c.insert(10) })(own, reads/200)
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}
