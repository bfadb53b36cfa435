package upkeep

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/internal/claim"
	"github.com/ownerdb/ownerdb/internal/failpoint"
	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/inuse"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
	"github.com/ownerdb/ownerdb/vfs"
)

// A database is copied as bytes, in large pieces, under the locks of one of SQLite's readers.
// That is several times as fast as page by page, and a writer can never make it start again.

// Why a file is not copied.
var (
	errEncrypted  = errors.New("it has no SQLite header and looks encrypted; only its own program can read it")
	errNoDatabase = errors.New("it has no SQLite header, so it is no database")
)

// A copier makes consistent copies of databases.
type copier struct {
	label    string
	wait     time.Duration // for a fence, and for a writer
	progress func(bytes int64)
}

// snapshot writes the database at source, as of one moment, to the empty file at draft, and describes the source.
// It holds the source as a guest, and that is no use of it.
func (c copier) snapshot(ctx context.Context, source, draft string) (osfile.Info, error) {
	held, err := claim.Take(ctx, source, claim.Request{Role: sidecar.RoleGuest, Passive: true, Label: c.label, Wait: c.wait})
	if err != nil {
		return osfile.Info{}, err
	}
	defer held.Release()
	failpoint.At("backup.claimed")
	file := held.Pin()
	// SQLite must not see an encrypted database: it would take its journal for garbage, and delete it.
	switch start, err := family.ReadStart(file); {
	case err != nil:
		return osfile.Info{}, err
	case start == family.Noise:
		return osfile.Info{}, errEncrypted
	case start != family.Header && start != family.Empty && !family.Exists(family.Journal.Name(source)),
		start == family.Other:
		return osfile.Info{}, errNoDatabase
	}
	done, err := c.copyIfQuiet(ctx, file, source, draft)
	if err == nil && !done {
		err = c.copyAsReader(ctx, file, source, draft)
	}
	return held.Pinned(), interrupted(ctx, err)
}

// copyIfQuiet copies a database that has neither a WAL nor a journal, without SQLite and without creating either.
//
// It takes a reader's lock. Then nobody can write with a journal. A program in WAL mode still can, but it cannot
// delete its WAL when it leaves. So if there is no WAL at the end, nobody has written.
func (c copier) copyIfQuiet(ctx context.Context, file *osfile.File, source, draft string) (done bool, err error) {
	quiet := func() bool {
		files, err := family.Stat(osfile.Anywhere, source, 1<<family.WAL|1<<family.Journal, family.Member.Name)
		return err == nil && (!files[family.WAL].Exists || isStranger(family.WAL.Name(source))) &&
			(files[family.Journal].Size == 0 || isStranger(family.Journal.Name(source)))
	}
	if waiting, _ := file.Blocked(inuse.PendingByte, osfile.Shared); waiting || file.Lock(inuse.ReaderBytes, osfile.Shared) != nil {
		return false, nil
	}
	defer file.Unlock(inuse.ReaderBytes)
	if !quiet() {
		return false, nil
	}
	size, err := c.copyDatabase(ctx, file, draft)
	if err != nil || !quiet() {
		return false, err
	}
	if pages, err := family.ReadPages(file); err != nil || size > 0 && (size < pages.Total || size%512 != 0) {
		return false, errors.Join(err, fmt.Errorf("it is damaged: it has %d bytes, and its header says %d", size, pages.Total))
	}
	return true, nil
}

// isStranger reports whether there is a file at path that only has the name of a companion, such as someone's diary.
func isStranger(path string) bool {
	file, err := inuse.Reopen(path, osfile.Read)
	if err != nil {
		return false
	}
	defer inuse.Close(file)
	start, err := family.ReadStart(file)
	return err == nil && family.Classify(family.Clues{Name: filepath.Base(path), Start: start, ExpectPlain: true}) != family.Companion
}

// copyDatabase copies the database file, and returns its size.
func (c copier) copyDatabase(ctx context.Context, file *osfile.File, draft string) (int64, error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	out, err := os.OpenFile(draft, os.O_WRONLY, 0)
	if err != nil {
		return 0, err
	}
	// The bytes that SQLite locks hold no data, and Windows refuses to read them.
	locks, after := inuse.PendingByte.Start, inuse.ReaderBytes.Start+inuse.ReaderBytes.Len
	if err = family.Copy(ctx, out, file, 0, min(info.Size, locks), c.progress); err == nil {
		err = family.Copy(ctx, out, file, after, info.Size, c.progress)
	}
	if err == nil {
		err = out.Truncate(info.Size)
	}
	failpoint.At("backup.copied")
	return info.Size, errors.Join(err, out.Close())
}

// copyAsReader copies a database and its WAL inside a read transaction, and then folds the two copies.
func (c copier) copyAsReader(ctx context.Context, file *osfile.File, source, draft string) error {
	for _, path := range []string{family.WAL.Name(source), family.Journal.Name(source)} {
		if isStranger(path) {
			return fmt.Errorf("SQLite would take %s for one of its files, and delete it", path)
		}
	}
	conn, err := c.beginReading(ctx, source, "ro")
	if errors.Is(err, sqlite3.READONLY) { // a writer has died, and its journal must be rolled back
		conn, err = c.beginReading(ctx, source, "rw")
	}
	if errors.Is(err, sqlite3.BUSY) {
		return fmt.Errorf("a writer has kept it locked for %v: %w", c.wait, err)
	} else if err != nil {
		return err
	}
	defer conn.Close()
	failpoint.At("backup.reading")
	mode, err := ask(conn, "PRAGMA journal_mode")
	if err == nil {
		_, err = c.copyDatabase(ctx, file, draft)
	}
	logged := false
	if err == nil && mode == "wal" {
		logged, err = c.copyWAL(ctx, family.WAL.Name(source), family.WAL.Name(draft))
	}
	if _, same, _ := file.Confirm(); err == nil && !same {
		err = errors.New("it was moved or replaced while it was copied")
	}
	if err = errors.Join(err, conn.Close()); err != nil || !logged {
		return err
	}
	return alone(ctx, draft, "")
}

func (c copier) beginReading(ctx context.Context, source, mode string) (*sqlite3.Conn, error) {
	conn, err := open(ctx, source, url.Values{"mode": {mode}, "vfs": {vfs.Name}, vfs.GuestKey: {"1"}, "_owner": {c.label}})
	if err != nil {
		return nil, err
	}
	if err = conn.BusyTimeout(c.wait); err == nil {
		err = conn.Exec("BEGIN;" + readSchema)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// copyWAL copies a WAL after its database, and reports whether the copy of the database needs it.
//
// While a reader needs the WAL, it is only appended to, and a checkpoint writes nothing to the database that is not
// in it too. So the WAL repairs whatever changed during the copy. If the reader does not need the WAL, no checkpoint
// can write to the database at all, and the WAL may start over. That changes its header first, and then the copy
// of the database is whole by itself. See https://sqlite.org/walformat.html.
func (c copier) copyWAL(ctx context.Context, path, copyPath string) (needed bool, err error) {
	wal, err := os.Open(path) // SQLite takes no locks on a WAL, so none is lost
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer wal.Close()
	before, whole, err := walHeader(wal)
	if !whole {
		return false, err
	}
	info, err := wal.Stat()
	if err != nil {
		return false, err
	}
	out, err := os.OpenFile(copyPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return false, err
	}
	if err := errors.Join(family.Copy(ctx, out, wal, 0, info.Size(), c.progress), out.Close()); err != nil {
		return false, err
	}
	failpoint.At("backup.logged")
	if after, whole, err := walHeader(wal); !whole || after != before {
		return false, errors.Join(err, os.Remove(copyPath))
	}
	return true, nil
}

func walHeader(wal *os.File) (header [32]byte, whole bool, err error) {
	if _, err = wal.ReadAt(header[:], 0); errors.Is(err, io.EOF) {
		return header, false, nil
	}
	return header, err == nil, err
}
