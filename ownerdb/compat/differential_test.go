package compat

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	mattnsqlite "github.com/mattn/go-sqlite3"
	"pgregory.net/rapid"

	"github.com/ownerdb/ownerdb/internal/test/testproc"
	"github.com/ownerdb/ownerdb/ownerdb"
)

var parts = map[string]func([]string) error{"writer": writer}

func TestMain(m *testing.M) {
	// The command line overrides these.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "400")
	_ = flag.Set("rapid.nofailfile", "true")
	testproc.Main(m, parts)
}

func TestProgramsAgreeWithMattn(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		if err != nil {
			t.Fatal(err)
		}
		defer os.RemoveAll(dir)
		keys := "?_sync=off&_timeout=0" + rapid.SampledFrom([]string{"", "&_journal=wal", "&_fk=1&_loc=UTC", "&_txlock=immediate"}).Draw(t, "keys")
		cache := rapid.SampledFrom([]string{"", "&_stmt_cache_size=2"}).Draw(t, "cache")
		a, b := start(t, ours, filepath.Join(dir, "a.db")+keys+cache), start(t, mattn, filepath.Join(dir, "b.db")+keys)
		defer a.close()
		defer b.close()
		for i, s := range append(programs.Draw(t, "program"), step{Call: "query", SQL: "SELECT * FROM t, child ORDER BY t.id, child.rowid", Limit: -1}) {
			if got, want := a.do(s), b.do(s); got != want {
				t.Fatalf("step %d, %#v:\n got %s\nwant %s", i, s, got, want)
			}
		}
	})
}

type session struct {
	db       *sql.DB
	conn     *sql.Conn
	tx       *sql.Tx
	prepared map[string]*sql.Stmt
}

func start(t *rapid.T, driver, name string) *session {
	s := &session{prepared: map[string]*sql.Stmt{}}
	var err error
	if s.db, err = sql.Open(driver, name); err == nil {
		s.conn, err = s.db.Conn(t.Context())
	}
	if err == nil {
		_, err = s.conn.ExecContext(t.Context(), schema)
	}
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *session) close() {
	s.do(step{Call: "rollback"})
	for _, p := range s.prepared {
		p.Close()
	}
	s.conn.Close()
	s.db.Close()
}

// do takes a step, and describes all that its caller could see.
func (s *session) do(st step) string {
	ctx := context.Background()
	exec, query := s.conn.ExecContext, s.conn.QueryContext
	if s.tx != nil {
		exec, query = s.tx.ExecContext, s.tx.QueryContext
	}
	var err error
	switch {
	case st.Call == "exec":
		return showResult(exec(ctx, st.SQL, st.Args...))
	case st.Call == "other": // on a second connection
		return showResult(s.db.Exec(st.SQL))
	case st.Call == "query":
		rows, err := query(ctx, st.SQL, st.Args...)
		return showRows(rows, err, st.Limit, nil)
	case st.Call == "nested":
		rows, err := query(ctx, st.SQL, st.Args...)
		return showRows(rows, err, st.Limit, func() string { return show(query(ctx, st.SQL, st.Args...)) })
	case st.Call == "prepared":
		if s.prepared[st.SQL] == nil {
			p, err := s.conn.PrepareContext(ctx, st.SQL)
			if err != nil {
				return showError(err)
			}
			s.prepared[st.SQL] = p
		}
		rows, err := s.prepared[st.SQL].Query(st.Args...)
		return showRows(rows, err, st.Limit, nil)
	case st.Call == "begin" && s.tx == nil:
		s.tx, err = s.conn.BeginTx(ctx, nil)
	case st.Call == "commit" && s.tx != nil:
		err, s.tx = s.tx.Commit(), nil
	case st.Call == "rollback" && s.tx != nil:
		err, s.tx = s.tx.Rollback(), nil
	}
	return showError(err)
}

func showError(err error) string {
	if e, ok := errors.AsType[*ownerdb.Error](err); ok {
		return fmt.Sprintf("error %d: %v", int(e.ExtendedCode), err)
	}
	if e, ok := errors.AsType[mattnsqlite.Error](err); ok {
		return fmt.Sprintf("error %d: %v", int(e.ExtendedCode), err)
	}
	return strings.TrimPrefix(fmt.Sprint(err), "ownerdb: ")
}

func showResult(r sql.Result, err error) string {
	if err != nil {
		return showError(err)
	}
	id, err1 := r.LastInsertId()
	n, err2 := r.RowsAffected()
	return fmt.Sprint("id ", id, ", rows ", n, err1, err2)
}

func show(rows *sql.Rows, err error) string { return showRows(rows, err, -1, nil) }

// showRows reads up to limit rows, or all if that is negative, and calls inner on each.
func showRows(rows *sql.Rows, err error, limit int, inner func() string) string {
	if err != nil {
		return showError(err)
	}
	var b strings.Builder
	columns, _ := rows.ColumnTypes()
	row := make([]any, len(columns))
	for i, c := range columns {
		nullable, known := c.Nullable()
		fmt.Fprintf(&b, "%s %q %v %v %v, ", c.Name(), c.DatabaseTypeName(), c.ScanType(), nullable, known)
		row[i] = new(any)
	}
	for ; limit != 0 && rows.Next(); limit-- {
		fmt.Fprint(&b, "\n", showError(rows.Scan(row...)))
		for _, p := range row {
			if t, ok := (*p.(*any)).(time.Time); ok {
				fmt.Fprintf(&b, " %v", t)
			} else {
				fmt.Fprintf(&b, " %T %#[1]v", *p.(*any))
			}
		}
		if inner != nil {
			b.WriteString(inner())
		}
	}
	return b.String() + "\n" + showError(rows.Err()) + ", " + showError(rows.Close())
}
