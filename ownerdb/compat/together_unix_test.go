//go:build unix

package compat

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/ownerdb/ownerdb/internal/test/testproc"
	"github.com/ownerdb/ownerdb/ownerdb"
	"github.com/ownerdb/ownerdb/ownerdb/compat/internal/readback"
)

// reader keeps a database open.
func reader(args []string) error {
	db, err := sql.Open(mattn, args[0])
	if err == nil {
		_, err = db.Exec("SELECT * FROM t")
	}
	fmt.Println(err)
	testproc.Hold()
	return db.Close()
}

func TestAnotherDriverInTheProcessKeepsItsLocks(t *testing.T) {
	for _, driver := range []string{mattn, modernc} {
		for _, situation := range []string{"delete", "delete ours first", "wal", "wal idle", "wal idle behind another process"} {
			t.Run(driver+" "+situation, func(t *testing.T) {
				journal, _, _ := strings.Cut(situation, " ")
				path := filepath.Join(t.TempDir(), "app.db")
				setup := readback.Open(t, driver, path+"?_journal_mode="+journal)
				_, err := setup.Exec("CREATE TABLE t(a)")
				readback.Check(t, errors.Join(err, setup.Close()))

				var db *ownerdb.DB
				switch situation {
				case "delete ours first":
					db, err = ownerdb.Open(path, ownerdb.Options{})
					readback.Check(t, err)
				case "wal idle behind another process":
					if runtime.GOOS != "linux" {
						t.Skip("only Linux lists a lock that lies behind another")
					}
					testproc.Start(t, testproc.Command("reader", path)).Expect("<nil>")
				}
				theirs := readback.Open(t, driver, path+"?_txlock=immediate")
				tx, err := theirs.Begin()
				readback.Check(t, err)
				idle := strings.Contains(situation, "idle")
				if idle {
					readback.Check(t, tx.Commit())
				}

				if db == nil {
					db, err = ownerdb.Open(path, ownerdb.Options{})
				}
				if refused := errors.Is(err, ownerdb.ErrOtherDriver); refused != (journal == "wal") || !refused && err != nil {
					t.Errorf("got %v", err)
				}
				if err == nil {
					readback.Check(t, db.Close())
				}

				other := testproc.Start(t, testproc.Command("writer", path))
				if first := other.Line(); !idle && first != "database is locked" {
					t.Errorf("another process's write got %s", first)
				}
				other.Expect("database is locked")
				other.Finish()
				if !idle {
					readback.Check(t, tx.Commit())
				}
			})
		}
	}
}

func init() { parts["reader"] = reader }

func TestADriverThatComesSecondKeepsItsWAL(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux lists a lock that lies behind another")
	}
	path := filepath.Join(t.TempDir(), "app.db")
	db, err := ownerdb.Open(path+"?_journal=wal", ownerdb.Options{})
	readback.Check(t, err)
	_, err = db.Exec("CREATE TABLE t(a)")
	readback.Check(t, err)
	_, err = readback.Open(t, mattn, path).Exec("INSERT INTO t VALUES (1)")
	readback.Check(t, err)
	_, err = db.Conn(t.Context())
	readback.Check(t, errors.Join(err, db.Ping(), db.Close())) // two connections close, one after the other
	if _, err := os.Stat(path + "-wal"); err != nil {
		t.Errorf("the WAL was taken from under the other driver: %v", err)
	}
}
