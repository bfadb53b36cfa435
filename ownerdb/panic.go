package ownerdb

import (
	"runtime"
	"strings"
	"syscall"

	"github.com/ncruces/go-sqlite3"
)

// The engine panics when it runs out of memory, with a value whose type is
// internal to it.
const outOfMemory = "sqlite3: out of memory"

// survive deals with the panic v, from the deferred call that recovered it.
// Running out of memory, or a fault, becomes an error; any other panic goes on. The
// connection stays usable unless the panic came through SQLite's own frames.
func (c *conn) survive(v any) error {
	if c.wrecked = c.wrecked || insideSQLite(); c.wrecked || isFault(v) {
		_ = c.shut() // v is the cause
	} else if s := c.running; s != nil && c.engine != nil {
		c.undo(s)
		c.cache.remove(s)
		s.close()
	}
	_, refused := v.(syscall.Errno) // the system would not commit more memory
	if err, ok := v.(error); refused || ok && err.Error() == outOfMemory {
		return newError(sqlite3.NOMEM.ExtendedCode(), "out of memory")
	}
	if isFault(v) {
		return errFault()
	}
	panic(v)
}

// isFault reports whether a panic came from memory that is mapped but cannot be read.
func isFault(v any) bool {
	_, ok := v.(interface{ Addr() uintptr })
	return ok
}

func errFault() error {
	return newError(sqlite3.IOERR_MMAP, "disk I/O error: a file of the database that is mapped into memory was truncated, or cannot be read")
}

// insideSQLite reports whether the panicking stack has a frame of SQLite's.
func insideSQLite() bool {
	pcs := make([]uintptr, 64)
	for runtime.Callers(0, pcs) == len(pcs) {
		pcs = make([]uintptr, 2*len(pcs))
	}
	for frames := runtime.CallersFrames(pcs); ; {
		frame, more := frames.Next()
		if strings.HasPrefix(frame.Function, "github.com/ncruces/go-sqlite3-wasm/") {
			return true
		}
		if !more {
			return false
		}
	}
}

// finalize closes s. Closing repeats the failure of the last step, as a panic
// if that ran out of memory, but only after s is gone.
func finalize(s *sqlite3.Stmt) {
	defer func() { _ = recover() }()
	_ = s.Close()
}
