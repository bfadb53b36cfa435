// Command actor is a program that uses the driver, for tests to steer.
//
//	actor own DSN         opens a pool, says "ready", and obeys standard input line by line
//	actor work SEED PATH... opens, writes and closes for ever, and says what it has committed
package main

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/osfile"
	_ "github.com/ownerdb/ownerdb/ownerdb"
)

func main() {
	run := map[string]func([]string) error{"own": own, "work": work}[os.Args[1]]
	if err := run(os.Args[2:]); err != nil {
		fmt.Println("error:", err)
		os.Exit(1)
	}
}

func own(args []string) error {
	db, err := sql.Open("ownerdb", args[0])
	if err == nil {
		err = db.Ping()
	}
	if err != nil {
		return err
	}
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		verb, rest, _ := strings.Cut(lines.Text(), " ")
		answer, err := obey(db, verb, rest)
		if err != nil {
			fmt.Println("error:", err)
		} else {
			fmt.Println("ok", answer)
		}
	}
	return db.Close()
}

var conns []*sql.Conn

func obey(db *sql.DB, verb, rest string) (answer string, err error) {
	switch verb {
	case "exec":
		_, err = db.Exec(rest)
	case "query":
		err = db.QueryRow(rest).Scan(&answer)
	case "connect":
		var conn *sql.Conn
		conn, err = db.Conn(context.Background())
		conns = append(conns, conn)
	case "drain":
		db.SetMaxIdleConns(0)
		runtime.GC()
		runtime.GC()
		answer = strconv.Itoa(db.Stats().OpenConnections)
	case "spawn": // a child that lives until the test's end of standard input closes
		child := exec.Command("cat")
		child.Stdin = os.Stdin
		err = child.Start()
	case "linked":
		err = linked(rest)
	case "close":
		err = db.Close()
	default:
		log.Fatal("unknown command ", verb)
	}
	return answer, err
}

// linked fails if this process has a file of the database open that has been unlinked or renamed aside.
// The sidecar counts only if suffixes is nil. It can tell only on Linux.
func linked(db string, suffixes ...string) error {
	if suffixes == nil {
		suffixes = []string{"", "-wal", "-shm", "-owner"}
	}
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		target, _ := os.Readlink("/proc/self/fd/" + entry.Name())
		for _, suffix := range suffixes {
			if target == db+suffix+" (deleted)" || strings.HasPrefix(target, db+"-owner~") && strings.HasSuffix(target, " (deleted)") {
				return errors.New("holds " + target)
			}
		}
	}
	return nil
}

// work counts in a row of its own. A path's name says how to open it: "wal", "kept", "sweep".
func work(args []string) error {
	seed, err := strconv.ParseUint(args[0], 10, 63)
	if err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(seed, 0))
	for n := 1; ; n++ {
		i := random.IntN(len(args) - 1)
		path := args[1+i]
		if err := visit(path, int64(seed), n, time.Duration(random.IntN(8)/7*random.IntN(2000))*time.Microsecond); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		fmt.Println("committed", i, n)
		// A visit is so slow on Windows, and a check on macOS, that all databases are hardly ever found free at once,
		// unless all workers rest together.
		slow := runtime.GOOS == "windows" || osfile.MacOS
		if beat := time.Duration(time.Now().UnixNano()) % time.Second; slow && beat > 700*time.Millisecond {
			time.Sleep(time.Second - beat)
		}
		// On macOS each sweep runs lsof, which takes as long as many visits.
		if strings.Contains(filepath.Base(path), "sweep") && (!osfile.MacOS || random.IntN(20) == 0) {
			if _, err := cleanup.GC(context.Background(), []string{filepath.Dir(path)}, cleanup.GCOptions{}); err != nil {
				return err
			}
		}
	}
}

func visit(path string, id int64, n int, linger time.Duration) error {
	dsn := path + "?_busy_timeout=60000&_synchronous=off&_owner_wait=1m&_owner=worker"
	if strings.Contains(filepath.Base(path), "wal") {
		dsn += "&_journal_mode=wal"
	}
	if !strings.Contains(filepath.Base(path), "kept") {
		dsn += "&_owner_lifetime=ephemeral"
	}
	db, err := sql.Open("ownerdb", dsn)
	if err != nil {
		return fmt.Errorf("open: %w", err)
	}
	defer db.Close()
	if err := db.Ping(); err != nil {
		return fmt.Errorf("open: %w", err)
	}
	if _, err := db.Exec(`BEGIN IMMEDIATE; CREATE TABLE IF NOT EXISTS counts(id INTEGER PRIMARY KEY, n);
		INSERT OR REPLACE INTO counts VALUES (?, ?); COMMIT`, id, n); err != nil {
		return err
	}
	if linger > 0 { // a second connection goes by the name, so it would miss the row in an unlinked file
		first, err := db.Conn(context.Background())
		if err != nil {
			return err
		}
		defer first.Close()
		time.Sleep(linger)
		if err := db.QueryRow(`SELECT 1 FROM counts WHERE id = ? AND n = ?`, id, n).Scan(new(int)); err != nil {
			return fmt.Errorf("read back: %w", err)
		}
	}
	return errors.Join(linked(path, "", "-wal", "-shm"), db.Close())
}
