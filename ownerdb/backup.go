package ownerdb

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"os"

	"github.com/ncruces/go-sqlite3"
	sqlitevfs "github.com/ncruces/go-sqlite3/vfs"

	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/ownerdb/internal/memory"
)

// backupPages is how many pages are copied between looks at the context.
const backupPages = 1024

// Backup copies the database, as of one moment, over the one that the data
// source name names. The copy is claimed as a guest while it is written: gc
// leaves it alone, and it gets no sidecar and no lifetime.
//
// Of the name's keys, vfs, _owner, _owner_wait and SQLite's own apply. If the
// pool has a vfs, the name must have one too, so that an encrypted database is
// never copied to plain text by omission; vfs=os asks for a plain file.
func (db *DB) Backup(ctx context.Context, name string) error {
	return db.withConn(ctx, func(c Conn) error { return c.Backup(ctx, name) })
}

// Restore replaces the database's contents with those of the one that the data
// source name names, which it takes as [DB.Backup] does. It refuses an empty file.
func (db *DB) Restore(ctx context.Context, name string) error {
	return db.withConn(ctx, func(c Conn) error { return c.Restore(ctx, name) })
}

// withConn calls f with a connection to the database that has the name now, or else to one that has lost it.
func (db *DB) withConn(ctx context.Context, f func(Conn) error) error {
	for {
		holder, err := db.DB.Conn(ctx)
		if err != nil {
			return err
		}
		err = holder.Raw(func(c any) error {
			if c.(*conn).replaced() {
				return driver.ErrBadConn
			}
			return f(c.(Conn))
		})
		_ = holder.Close() // it fails only if Raw has closed it
		if !errors.Is(err, driver.ErrBadConn) {
			return err
		}
	}
}

// replaced reports whether another database has taken the name of the connection's.
func (c *conn) replaced() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	file, ok := c.main.(sqlitevfs.FileHasMoved)
	if !ok || c.engine == nil {
		return false
	}
	moved, _ := file.HasMoved()
	return moved && family.Exists(c.engine.Filename("main").String())
}

func (c *conn) Backup(ctx context.Context, name string) error {
	return c.visit(ctx, name, false, c.backupTo)
}

func (c *conn) Restore(ctx context.Context, name string) error {
	return c.visit(ctx, name, true, func(uri string) error {
		if err := c.checkBackup(uri); err != nil {
			return err
		}
		mode, err := c.ask("PRAGMA main.journal_mode")
		if err != nil {
			return err
		}
		c.cache.suspect()
		c.takeTurn()
		if err := c.engine.Restore("main", uri); err != nil {
			return explainCopy(err)
		}
		if mode[0] == "wal" || c.pool.config.Memory {
			return nil
		}
		// The header of a backup in WAL mode has come along, and takes effect at the next read.
		if err := c.engine.Exec("PRAGMA main.schema_version; PRAGMA main.journal_mode=" + mode[0]); err != nil {
			return fmt.Errorf("ownerdb: the backup is restored, but has left the database in WAL mode: %w", fromEngine(err))
		}
		return nil
	})
}

// explainCopy adds the cause that SQLite's message leaves out.
func explainCopy(err error) error {
	if code, _ := errors.AsType[sqlite3.ExtendedErrorCode](err); code == sqlite3.READONLY.ExtendedCode() {
		return fmt.Errorf("%w: the destination is read-only, or is in WAL mode or in memory and has another page size", fromEngine(err))
	}
	return err
}

// visit calls f with a URI that opens another database as a guest.
func (c *conn) visit(ctx context.Context, name string, readOnly bool, f func(uri string) error) (err error) {
	config, ownership, err := parseName(name)
	switch {
	case err != nil:
		return fmt.Errorf("ownerdb: %w", err)
	case config.Path == "" || config.Memory && !memory.Exists(config.SharedName()):
		return fmt.Errorf("ownerdb: %q names no file to copy from or to, and no in-memory database that a pool shares", config.Path)
	case config.VFS == "" && !plainFiles(c.pool.config):
		return fmt.Errorf("ownerdb: the database uses vfs=%s, so its copy must name a vfs too: vfs=os is a plain file", c.pool.config.VFS)
	case len(config.Pragmas) > 0 || ownership.Lifetime != "" || ownership.Singleton:
		return errors.New("ownerdb: a backup takes no pragmas, no lifetime and no singleton; give an encryption key as key=, hexkey= or textkey=")
	}
	if db, as := family.Split(config.Path); !config.Memory && as != family.HasDB && family.Exists(db) {
		return fmt.Errorf("ownerdb: %s would be taken for part of the database %s; choose another name", config.Path, db)
	}
	ownership.Guest = true
	ownership.Label = cmp.Or(ownership.Label, c.pool.ownership.Label)
	ownership.Wait = cmp.Or(ownership.Wait, c.pool.ownership.Wait)
	config.ReadOnly = config.ReadOnly || readOnly
	guest, err := claim(ctx, config, ownership)
	if err != nil {
		return err
	}
	defer func() {
		if closeErr := guest.release(); err == nil {
			err = closeErr
		}
	}()

	defer c.leave(ctx, &err)
	if err := c.enter(c.interrupt(ctx)); err != nil {
		return err
	}
	c.endKeptRead()
	if !config.Memory && sameFile(config.Path, c.engine.Filename("main").String()) {
		return fmt.Errorf("ownerdb: %s is the database itself", config.Path)
	}
	if c.engine.TxnState("main") == sqlite3.TXN_WRITE {
		return newError(sqlite3.BUSY.ExtendedCode(), "cannot copy a database inside the connection's own write transaction")
	}
	return f(guest.uri)
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

// checkBackup refuses a backup that cannot be read or has no pages, as one that failed may
// have. SQLite takes it for a database without tables.
func (c *conn) checkBackup(uri string) error {
	source, err := openEngine(c.pool.ctx, uri+"&mode=ro")
	if err != nil {
		return err
	}
	defer source.Close()
	source.SetInterrupt(c.engine.GetInterrupt())
	if err := source.BusyTimeout(c.settings().busyTimeout); err != nil {
		return err
	}
	pages, err := firstColumn(source, "PRAGMA page_count")
	if err != nil {
		return fmt.Errorf("ownerdb: cannot read the backup %s: %w", source.Filename("main"), fromEngine(err))
	}
	if pages[0] == "0" {
		return fmt.Errorf("ownerdb: the backup %s is empty, and restoring it would erase the database", source.Filename("main"))
	}
	return nil
}

func (c *conn) backupTo(uri string) (err error) {
	// With a read transaction open, other writers cannot restart the copy.
	snapshot, _, err := c.engine.Prepare("SELECT count(*) FROM main.sqlite_schema")
	if err != nil {
		return err
	}
	if !snapshot.Step() {
		err = snapshot.Err()
	}
	var backup *sqlite3.Backup
	if err == nil {
		backup, err = c.engine.BackupInit("main", uri)
	}
	for done := false; !done && err == nil; {
		done, err = backup.Step(backupPages)
	}
	if closeErr := errors.Join(backup.Close(), snapshot.Close()); err == nil {
		err = closeErr
	}
	return explainCopy(err)
}
