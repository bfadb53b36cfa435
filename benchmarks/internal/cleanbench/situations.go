//go:build linux

package cleanbench

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/ownerdb"
)

// A method says whether a database is in use.
type method struct {
	name  string
	inUse func(db string) (bool, error)
}

var methods = []method{
	{"pid file", func(db string) (bool, error) {
		text, _ := os.ReadFile(db + ".pid")
		pid, _ := strconv.Atoi(string(text))
		return pid > 0 && !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH), nil
	}},
	{"mtimes", func(db string) (bool, error) {
		for _, name := range []string{db, db + "-wal"} {
			if info, err := os.Stat(name); err == nil && time.Since(info.ModTime()) < time.Hour {
				return true, nil
			}
		}
		return false, nil
	}},
	{"BEGIN IMMEDIATE", func(db string) (bool, error) {
		conn, err := sqlite3.Open(db)
		if err != nil {
			return false, err
		}
		defer conn.Close()
		if err = conn.Exec(`BEGIN IMMEDIATE; ROLLBACK`); errors.Is(err, sqlite3.BUSY) {
			return true, nil
		}
		return false, err
	}},
	{"fuser", func(db string) (bool, error) {
		err := exec.Command("fuser", "-s", db).Run()
		if errors.As(err, new(*exec.ExitError)) {
			return false, nil
		}
		return true, err
	}},
	{"ownerdb", func(db string) (bool, error) {
		report, err := cleanup.Check(context.Background(), []string{db}, cleanup.CheckOptions{})
		return err == nil && report.State() != cleanup.Free, err
	}},
}

// A situation is a real process that has written to a database.
type situation struct {
	name    string
	how     string // for holdSituation
	killed  bool
	judging string // "": from here; "namespace"; "recycled": where another process has the owner's pid
}

var situations = []situation{
	{"killed owner", "wal", true, ""},
	{"killed owner, pid recycled", "wal", true, "recycled"},
	{"writing", "writing", false, ""},
	{"idle, WAL", "idle wal", false, ""},
	{"idle, rollback journal", "idle", false, ""},
	{"idle pool without connections", "idle drained", false, ""},
	{"idle, in another pid namespace", "idle wal", false, "namespace"},
	{"idle program without ownerdb", "idle plain", false, ""},
}

// holdSituation is the process with the database. It writes a pid file unless it is a stranger,
// and idle means that its last write was a day ago.
func holdSituation(args []string) error {
	path, how := args[0], args[1]
	script := `CREATE TABLE t(x); INSERT INTO t VALUES (1);`
	if strings.Contains(how, "wal") {
		script = `PRAGMA journal_mode=WAL;` + script
	}
	if how == "writing" {
		script += `BEGIN IMMEDIATE`
	}
	var err error
	if strings.Contains(how, "plain") {
		conn, openErr := sqlite3.Open(path)
		if openErr != nil {
			return openErr
		}
		defer conn.Close()
		err = conn.Exec(script)
	} else {
		db, openErr := ownerdb.Open(path, ownerdb.Options{})
		if openErr != nil {
			return openErr
		}
		defer db.Close()
		var conn *sql.Conn
		if conn, err = db.DB.Conn(context.Background()); err != nil {
			return err
		}
		_, err = conn.ExecContext(context.Background(), script)
		if strings.Contains(how, "drained") {
			db.SetMaxIdleConns(0)
			conn.Close()
		}
		err = errors.Join(err, os.WriteFile(path+".pid", []byte(strconv.Itoa(os.Getpid())), 0o644))
	}
	if yesterday := time.Now().AddDate(0, 0, -1); strings.Contains(how, "idle") {
		_, _ = os.Chtimes(path, yesterday, yesterday), os.Chtimes(path+"-wal", yesterday, yesterday)
	}
	if err != nil {
		return err
	}
	return stay()
}

// judge prints each method's answer.
func judge(args []string) error {
	for _, m := range methods {
		inUse, err := m.inUse(args[0])
		if err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
		fmt.Println(inUse)
	}
	return nil
}

// recycle runs in a pid namespace of its own, where it can hand a killed owner's pid to another process.
const recycle = `mkfifo "$1.in" "$1.out"
` + partKey + `=situation "$0" "$1" wal <"$1.in" >"$1.out" & old=$!
exec 3>"$1.in"; read -r _ <"$1.out"; kill -9 $old; wait $old 2>/dev/null
echo $((old-1)) >/proc/sys/kernel/ns_last_pid; sleep 60 >/dev/null &
[ $! = $old ] && "$0" "$1"`

func (s *stage) answers(c situation, db string) ([]string, error) {
	defer s.dismiss(0)
	cmd := part("judge", db)
	if c.judging == "recycled" {
		cmd.Args = append([]string{"sh", "-c", recycle}, cmd.Args...)
	} else if err := s.hold("situation", db, c.how); err != nil {
		return nil, err
	}
	if c.killed {
		s.dismiss(0)
	}
	if c.judging != "" {
		cmd.Args = append([]string{"unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"}, cmd.Args...)
		cmd.Path, cmd.Err = exec.LookPath("unshare")
	}
	out, err := cmd.Output()
	return strings.Fields(string(out)), err
}

// Situations prints which ways of asking "is it in use?" answer rightly. It fails if ownerdb does not.
func Situations(w io.Writer, _ bool) error {
	dir, err := os.MkdirTemp("", "ownerdb-bench-")
	if err != nil {
		return err
	}
	s := &stage{dir: dir}
	defer s.close()
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "## who answers rightly\nsituation\ttruth")
	for _, m := range methods {
		fmt.Fprint(table, "\t", m.name)
	}
	for i, c := range situations {
		answers, err := s.answers(c, filepath.Join(dir, fmt.Sprint(i, ".db")))
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		fmt.Fprintf(table, "\n%s\t%s", c.name, map[bool]string{true: "free", false: "in use"}[c.killed])
		for k, answer := range answers {
			right := answer == strconv.FormatBool(!c.killed)
			if !right && methods[k].name == "ownerdb" {
				return fmt.Errorf("%s: ownerdb is wrong", c.name)
			}
			fmt.Fprint(table, "\t", map[bool]string{true: "right", false: "WRONG"}[right])
		}
	}
	fmt.Fprint(table, "\n\n")
	return table.Flush()
}
