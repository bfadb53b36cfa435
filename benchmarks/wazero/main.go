// Command wazero does work on the SQLite engine that it is built against: in
// this module v0.32.0, which runs on wazero. The benchmarks build this file
// against today's engine too, and time both.
//
// It takes a database as its argument, and answers each line "WORK COUNT" of
// its input with a line once the work is done.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime/debug"
	"strings"

	"github.com/ncruces/go-sqlite3"
)

var queries = map[string]string{
	"point":     "SELECT name, email, score FROM users WHERE id = ?",
	"insert":    "INSERT INTO events(user_id, kind, amount) VALUES (?, 'purchase', 1.5)",
	"aggregate": "SELECT sum(quantity) FROM orders WHERE product_id % 3 <> ? % 3",
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("this is a part of the benchmarks: in the directory above, use: go run . wazero")
	}
	db, err := sqlite3.Open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var work string
		var count int
		answer := "done"
		if _, err = fmt.Sscan(lines.Text(), &work, &count); err == nil && work == "memory" {
			answer, err = memory(os.Args[1], count-1)
		} else if err == nil {
			err = repeat(db, queries[work], count)
		}
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(answer)
	}
	if err := db.Close(); err != nil {
		log.Fatal(err)
	}
}

// repeat runs a prepared query count times in one transaction.
func repeat(db *sqlite3.Conn, query string, count int) (err error) {
	defer db.Begin().End(&err)
	s, _, err := db.Prepare(query)
	for i := 0; i < count && err == nil; i++ {
		err = errors.Join(s.BindInt(1, 1+i*7919%10000), s.Exec())
	}
	return errors.Join(err, s.Close())
}

// memory returns the resident size with more connections open.
func memory(path string, more int) (string, error) {
	for range more {
		db, err := sqlite3.Open(path)
		if err != nil {
			return "", err
		}
		defer db.Close()
		if err := repeat(db, queries["point"], 1); err != nil {
			return "", err
		}
	}
	debug.FreeOSMemory()
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "VmRSS:")
	var kib float64
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		return "needs Linux", nil
	}
	return fmt.Sprintf("%.1f MiB", kib/1024), nil
}
