package ownerdb

import (
	"errors"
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

type (
	// A SingletonError names the singleton that has the database already.
	SingletonError = vfs.SingletonError
	// A FencedError names the gc, uninstall or fence that did not finish
	// within [Options.Wait].
	FencedError = vfs.FencedError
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
	return &Error{Code: code.Code(), ExtendedCode: code, message: message, cause: err}
}
