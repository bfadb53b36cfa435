package ownerdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/ncruces/go-sqlite3"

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

func (db *DB) withConn(ctx context.Context, f func(Conn) error) error {
	holder, err := db.DB.Conn(ctx)
	if err != nil {
		return err
	}
	defer holder.Close()
	return holder.Raw(func(c any) error { return f(c.(Conn)) })
}

func (c *conn) Backup(ctx context.Context, name string) error {
	return c.visit(ctx, name, false, c.backupTo)
}

func (c *conn) Restore(ctx context.Context, name string) error {
	return c.visit(ctx, name, true, func(uri string) error {
		if err := c.checkNotEmpty(uri); err != nil {
			return err
		}
		c.cache.suspect()
		c.takeTurn()
		return c.engine.Restore("main", uri)
	})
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
		return errors.New("ownerdb: a backup takes no pragmas, no lifetime and no singleton")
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
	return f(guest.uri)
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

// checkNotEmpty refuses a backup that has no pages, as one that failed may
// have. SQLite takes it for a database without tables.
func (c *conn) checkNotEmpty(uri string) error {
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
	if err == nil && pages[0] == "0" {
		return fmt.Errorf("ownerdb: the backup %s is empty, and restoring it would erase the database", source.Filename("main"))
	}
	return err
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
	return err
}
