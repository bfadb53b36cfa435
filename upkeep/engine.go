// Package upkeep is the part of ownerdb's housekeeping that needs SQLite itself: [Backup], [Restore] and
// [Compact], and a [Fence] and a [GC] that first fold in what a dead program has left in a WAL or journal.
// Package cleanup has the rest, and the types of the reports.
//
// A file that SQLite cannot read, such as an encrypted one, is never modified, and the reason is reported.
// A full disk or a crash at any step loses nothing, and the same call again finishes the job.
package upkeep

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/internal/failpoint"
	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/osfile"
)

// open opens a database that exists. Closing the connection never checkpoints.
func open(ctx context.Context, path string, keys url.Values) (*sqlite3.Conn, error) {
	// SQLite reads "+" as itself, and the engine as a space.
	query := strings.ReplaceAll(keys.Encode(), "+", "%20")
	conn, err := sqlite3.OpenContext(ctx, "file:"+url.PathEscape(filepath.ToSlash(path))+"?"+query)
	if err != nil {
		return nil, err
	}
	conn.SetInterrupt(ctx)
	if _, err := conn.Config(sqlite3.DBCONFIG_NO_CKPT_ON_CLOSE, true); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// ask returns the first column of a query's first row.
func ask(conn *sqlite3.Conn, query string) (string, error) {
	stmt, _, err := conn.Prepare(query)
	if err != nil {
		return "", err
	}
	var answer string
	if stmt.Step() {
		answer = stmt.ColumnText(0)
	}
	return answer, errors.Join(stmt.Err(), stmt.Close())
}

const readSchema = "SELECT count(*) FROM sqlite_schema"

// alone runs a statement on a database that nobody else has open, without claiming it, and leaves it as one file.
// The first read rolls back a journal. Nothing else is written unless SQLite can read the database.
func alone(ctx context.Context, path, statement string) error {
	// A journal or WAL that is made on the way gets the database's permissions and user.
	conn, err := open(ctx, path, url.Values{"mode": {"rw"}, "modeof": {path}})
	if err != nil {
		return err
	}
	defer conn.Close()
	// The lock stays until the close, so no other program comes in between, and no -shm file is needed.
	if err := conn.Exec("PRAGMA locking_mode=EXCLUSIVE;" + readSchema); err != nil {
		return interrupted(ctx, err)
	}
	failpoint.At("engine.opened")
	_, _ = conn.Config(sqlite3.DBCONFIG_NO_CKPT_ON_CLOSE, false) // it has just worked
	if err := conn.Exec(statement); err != nil {
		return interrupted(ctx, err)
	}
	failpoint.At("engine.written")
	if mode, _ := ask(conn, "PRAGMA journal_mode"); mode == "wal" {
		if _, _, err := conn.WALCheckpoint("main", sqlite3.CHECKPOINT_TRUNCATE); err != nil {
			return interrupted(ctx, err)
		}
		_ = osfile.Anywhere.Remove(family.SHM.Name(path)) // the next opener would rebuild it anyway
	}
	return conn.Close()
}

// interrupted returns the context's error if that is why SQLite has stopped.
func interrupted(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// folder returns the function that brings a database's WAL or journal into its file.
func folder(ctx context.Context) func(path string) error {
	return func(path string) error { return alone(ctx, path, "") }
}

// verify makes sure that the database at path, which nobody else has open, is sound and not empty.
func verify(ctx context.Context, path string) error {
	conn, err := open(ctx, path, url.Values{"mode": {"ro"}, "immutable": {"1"}})
	if err != nil {
		return err
	}
	defer conn.Close()
	if pages, err := ask(conn, "PRAGMA page_count"); err != nil {
		return err
	} else if pages == "0" {
		return errors.New("it is empty, and restoring it would erase the database")
	}
	// A CHECK constraint may need the program's own functions, and says nothing of the file's health.
	if err := conn.Exec("PRAGMA ignore_check_constraints=ON"); err != nil {
		return err
	}
	verdict, err := ask(conn, "PRAGMA integrity_check(1)")
	if errors.Is(err, sqlite3.ERROR) {
		// The schema needs a function or collation of the program's, so the order of rows cannot be checked.
		if err = conn.AnyCollationNeeded(); err == nil {
			verdict, err = ask(conn, `SELECT * FROM pragma_quick_check(2000000000)
				WHERE quick_check NOT LIKE 'row not in PRIMARY KEY order%' UNION ALL SELECT 'ok'`)
		}
	}
	if err == nil && verdict != "ok" {
		return fmt.Errorf("it is damaged: %s", strings.Join(strings.Fields(verdict), " "))
	}
	return interrupted(ctx, err)
}
