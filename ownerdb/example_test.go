package ownerdb_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/ownerdb"
)

// tempFile names a database in a new temporary directory.
func tempFile() (path string, remove func()) {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	return filepath.Join(dir, "app.db"), func() { _ = os.RemoveAll(dir) }
}

func Example() {
	path, remove := tempFile()
	defer remove()

	db, err := sql.Open("ownerdb", path+"?_journal_mode=WAL&_owner=web&_owner_lifetime=14d")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close() // until then, gc leaves the database alone

	if _, err := db.Exec("CREATE TABLE users(name); INSERT INTO users VALUES (?)", "Ada"); err != nil {
		log.Fatal(err)
	}
	var name string
	if err := db.QueryRow("SELECT name FROM users").Scan(&name); err != nil {
		log.Fatal(err)
	}
	fmt.Println(name)
	// Output: Ada
}

// A stdio server gives its database up by itself if its handshake never
// completes or its client dies.
func ExampleOpen() {
	path, remove := tempFile()
	defer remove()

	options := ownerdb.Options{Label: "mcp", Singleton: true, ReadyWithin: 30 * time.Second, TiedToParent: true}
	db, err := ownerdb.Open(path, options)
	if err != nil {
		log.Fatal(err)
	}
	if err := db.Ready(); err != nil { // the handshake succeeded
		log.Fatal(err)
	}

	_, err = ownerdb.Open(path, options)
	if held, ok := errors.AsType[*ownerdb.SingletonError](err); ok {
		fmt.Println("held by", held.Holder.Label)
	}

	db.Close()
	<-db.Done()
	fmt.Println(db.Err())
	// Output:
	// held by mcp
	// ownerdb: let go of the database: it was closed
}

func ExampleOptions_onConnect() {
	db, err := ownerdb.Open(":memory:", ownerdb.Options{OnConnect: func(c *sqlite3.Conn) error {
		return c.CreateFunction("shout", 1, sqlite3.DETERMINISTIC, func(ctx sqlite3.Context, arg ...sqlite3.Value) {
			ctx.ResultText(strings.ToUpper(arg[0].Text()) + "!")
		})
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	var shout string
	err = db.QueryRow("SELECT shout('hello')").Scan(&shout)
	fmt.Println(shout, err)
	// Output: HELLO! <nil>
}

func ExampleError() {
	db, err := sql.Open("ownerdb", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	_, err = db.Exec("CREATE TABLE users(name UNIQUE); INSERT INTO users VALUES ('Ada'), ('Ada')")
	fmt.Println(errors.Is(err, sqlite3.CONSTRAINT_UNIQUE), err)
	// Output: true UNIQUE constraint failed: users.name
}

func ExampleConn() {
	db, err := ownerdb.Open(":memory:", ownerdb.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	conn, err := db.Conn(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	err = conn.Raw(func(c any) error {
		engine := c.(ownerdb.Conn).Raw()
		fmt.Println(engine.Limit(sqlite3.LIMIT_ATTACHED, -1), "databases may be attached")
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 10 databases may be attached
}

func ExampleDB_Backup() {
	path, remove := tempFile()
	defer remove()

	db, err := ownerdb.Open(path, ownerdb.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	fmt.Println(db.Backup(context.Background(), path+".backup"))
	// Output: <nil>
}
