package ownerdb

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/vfs"
)

// The reasons why a pool lets go. Test for them with [errors.Is].
var (
	ErrNotReady   = errors.New("ownerdb: let go of the database: Ready was not called in time")
	ErrParentGone = errors.New("ownerdb: let go of the database: the parent process is gone")
	ErrClosed     = errors.New("ownerdb: let go of the database: it was closed")
)

// ErrOtherDriver refuses a database in WAL mode that this process has open
// through mattn/go-sqlite3 or modernc.org/sqlite, which would lose their locks.
var ErrOtherDriver = vfs.ErrOtherDriver

type (
	// A SingletonError names the singleton that has the database already.
	SingletonError = vfs.SingletonError
	// A FencedError names the gc, uninstall or fence that did not finish
	// within [Options.Wait].
	FencedError = vfs.FencedError
	// A MovedError says that the database was removed, moved or replaced under
	// the pool. It is the cause of an [*Error].
	MovedError = vfs.MovedError
	// A Holder is the process that a [SingletonError] or [FencedError] names.
	Holder = vfs.Holder
)

// An Error is a failure that has one of SQLite's result codes. It also matches
// the engine's constants, as in errors.Is(err, sqlite3.CONSTRAINT_UNIQUE).
//
// https://sqlite.org/rescode.html
type Error struct {
	Code         sqlite3.ErrorCode
	ExtendedCode sqlite3.ExtendedErrorCode

	message string
	cause   error
}

// Error returns SQLite's message, such as "no such table: t".
func (e *Error) Error() string { return e.message }

// Unwrap returns the engine's error, and through it the operating system's.
func (e *Error) Unwrap() error { return e.cause }

func newError(code sqlite3.ExtendedErrorCode, message string) *Error {
	return &Error{Code: code.Code(), ExtendedCode: code, message: message, cause: code}
}

// fromEngine turns the engine's own errors into an [*Error], and returns
// others, such as those of a connect hook, as they are.
func fromEngine(err error) error {
	switch err.(type) { //nolint:errorlint // an error that wraps the engine's has its own message
	case *sqlite3.Error, sqlite3.ErrorCode, sqlite3.ExtendedErrorCode:
	default:
		return err
	}
	code, _ := errors.AsType[sqlite3.ExtendedErrorCode](err)
	message := err.Error()
	for _, prefix := range []string{"sqlite3: ", "SQL logic error: ", "constraint failed: "} {
		message = strings.TrimPrefix(message, prefix)
	}
	if advice := advise(code, message); advice != "" {
		message += ": " + advice
	}
	return &Error{Code: code.Code(), ExtendedCode: code, message: message, cause: err}
}

// advise returns the cause and the way out, where SQLite's message gives neither.
func advise(code sqlite3.ExtendedErrorCode, message string) string {
	switch code {
	case sqlite3.IOERR_GETTEMPPATH:
		return fmt.Sprintf("cannot create a temporary file in %s; set SQLITE_TMPDIR to a writable folder, or add _pragma=temp_store(memory)",
			cmp.Or(os.Getenv("SQLITE_TMPDIR"), os.TempDir()))
	case sqlite3.IOERR_LOCK, sqlite3.IOERR_RDLOCK, sqlite3.IOERR_CHECKRESERVEDLOCK, sqlite3.IOERR_SHMLOCK:
		return "the file system does not support locks; move the database to a local disk, " +
			"or add nolock=1 if only one connection ever uses it"
	case sqlite3.IOERR_SHMMAP:
		return "the file system cannot map the -shm file of WAL mode into memory; move the database to a local disk, " +
			"or add _locking_mode=exclusive if only one connection ever uses it"
	case sqlite3.READONLY_DIRECTORY:
		return "this user cannot create a journal or WAL beside the database for its owner to use; " +
			"run as the database's owner with write access to the folder, or read a database that nobody changes with immutable=1"
	}
	if module, ok := strings.CutPrefix(strings.ToLower(message), "no such module: "); ok &&
		(strings.HasPrefix(module, "fts3") || strings.HasPrefix(module, "fts4")) {
		return "this SQLite has FTS5 only; with the sqlite3 shell or the old driver, copy the rows to an FTS5 table and drop the old one"
	}
	return ""
}
