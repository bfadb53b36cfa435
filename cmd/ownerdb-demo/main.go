// Command ownerdb-demo shows, with real processes in a temporary directory, what gc keeps and why.
// It exits non-zero if an outcome is wrong.
package main

import (
	"bufio"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/cmd/internal/cli"
	"github.com/ownerdb/ownerdb/ownerdb"
)

// partKey makes this program play another part: the command line, or a process with a database.
const partKey = "OWNERDB_DEMO_PART"

const fill = `PRAGMA journal_mode=WAL; CREATE TABLE notes(body); INSERT INTO notes VALUES ('committed')`

// A scene is one database, the process that opens it, and what must become of it.
type scene struct {
	name     string
	lifetime string // "plain" for a program without ownerdb
	killed   bool
	story    string
	stays    bool
	because  string
}

var scenes = []scene{
	{"idle.db", "14d", false, "a live server with a 14-day lifetime, idle, its files dated a year back", true, "its owner is alive, whatever the mtimes say"},
	{"crashed.db", "ephemeral", true, "an ephemeral session, killed with SIGKILL", false, "the kernel dropped its owner's lock, and it was ephemeral"},
	{"restarting.db", "none", true, "a server with no lifetime, killed with its commits still in the WAL", true, "free is not the same as unwanted"},
	{"plain.db", "plain", false, "a live program that has never heard of ownerdb, its files dated a year back", true, "the kernel shows an open handle"},
}

func main() {
	var err error
	switch os.Getenv(partKey) {
	case "cli":
		os.Exit(cli.Main(os.Args[1:]))
	case "holder":
		err = hold(os.Args[1], os.Args[2])
	default:
		err = demo()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "ownerdb-demo:", err)
		os.Exit(1)
	}
}

// hold writes to a database and keeps it open until standard input ends.
func hold(path, lifetime string) error {
	if lifetime == "plain" {
		conn, err := sqlite3.Open(path)
		if err != nil {
			return err
		}
		defer conn.Close()
		return stay(conn.Exec(fill))
	}
	db, err := ownerdb.Open(path, ownerdb.Options{Label: strings.TrimSuffix(filepath.Base(path), ".db") + "-server", Lifetime: lifetime})
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.Exec(fill)
	return stay(err)
}

func stay(err error) error {
	if err == nil {
		fmt.Println("ready")
		_, err = io.Copy(io.Discard, os.Stdin)
	}
	return err
}

func part(name string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	cmd := exec.Command(self, args...)
	cmd.Env, cmd.Stderr, cmd.Err = append(os.Environ(), partKey+"="+name), os.Stderr, err
	return cmd
}

// start plays a scene, and returns the function that ends its process.
func (s scene) start(path string) (kill func(), err error) {
	cmd := part("holder", path, s.lifetime)
	_, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	kill = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	if !bufio.NewScanner(stdout).Scan() {
		kill()
		return nil, fmt.Errorf("the process for %s did not start", s.name)
	}
	fmt.Printf("  %-14s pid %-7d %s\n", s.name, cmd.Process.Pid, s.story)
	if s.killed {
		kill()
		return kill, nil
	}
	yearAgo := time.Now().AddDate(-1, 0, 0)
	for _, suffix := range []string{"", "-wal", "-shm", "-owner"} {
		_ = os.Chtimes(path+suffix, yearAgo, yearAgo) // plain.db has no sidecar
	}
	return kill, nil
}

func command(args ...string) error {
	fmt.Printf("\n$ ownerdb %s\n", strings.Join(args, " "))
	cmd := part("cli", args...)
	cmd.Stdout = os.Stdout
	return cmd.Run()
}

func demo() error {
	dir, err := os.MkdirTemp("", "ownerdb-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	fmt.Println("Four processes open a database each:")
	for _, s := range scenes {
		kill, err := s.start(filepath.Join(dir, s.name))
		if err != nil {
			return err
		}
		defer kill()
	}
	for _, args := range [][]string{{"status", dir}, {"gc", dir}, {"gc", dir, "--older-than", "1d", "--unmanaged"}} {
		if err := command(args...); err != nil {
			return err
		}
	}
	fmt.Println("\nOn disk now:")
	var wrong []error
	for _, s := range scenes {
		if err := s.verify(filepath.Join(dir, s.name)); err != nil {
			wrong = append(wrong, fmt.Errorf("wrong outcome for %s: %w", s.name, err))
		} else {
			fmt.Printf("  %-14s %-8s %s\n", s.name, map[bool]string{true: "kept", false: "removed"}[s.stays], s.because)
		}
	}
	return errors.Join(wrong...)
}

// verify wants the committed row in a database that stays, and no trace of one that goes.
func (s scene) verify(path string) error {
	if !s.stays {
		for _, suffix := range []string{"", "-wal", "-shm", "-owner"} {
			if _, err := os.Lstat(path + suffix); err == nil {
				return fmt.Errorf("%s is still there", path+suffix)
			}
		}
		return nil
	}
	db, err := sql.Open("ownerdb", path)
	if err != nil {
		return err
	}
	defer db.Close()
	return db.QueryRow(`SELECT body FROM notes WHERE body = 'committed'`).Scan(new(string))
}
