package heap

import (
	"context"
	"errors"
	"math/bits"
	"sync"
	"syscall"

	"github.com/ncruces/go-sqlite3"
)

// A value of SQLite's largest size, 1 GB, is held three times over as it is
// written. So a connection reserves all that the engine can address, 4 GiB,
// unless address space is short.
const (
	most      = 4 << 30
	mostIn32  = 64 << 20  // on 32-bit systems
	mostShort = 256 << 20 // where address space is short
	least     = 8 << 20   // enough for SQLite's page cache and a sort

	// Address space is short if it has no room for this many of the largest.
	manyLarge = 4096
	// There, connections get the least while that keeps room for this many:
	// 200, and some to spare for when Go's heap grows by its next 64 MiB.
	manySmall = 216
)

// ErrNoSpace says that another connection would leave Go's own heap too little.
var ErrNoSpace = errors.New("the process has no address space to spare for another connection; " +
	"raise its limit (ulimit -v), or cap the pool with SetMaxOpenConns")

// Open opens a connection with as large a heap as the process can spare.
func Open(ctx context.Context, uri string) (*sqlite3.Conn, error) {
	size := int64(most)
	if bits.UintSize < 64 {
		size = mostIn32
	}
	if space := addressSpace(); space/manyLarge < most {
		var done func()
		size, done = share(int64(space), min(size, mostShort))
		defer done()
	}
	for ; size >= least; size /= 4 {
		if conn, reserved, err := openWithin(ctx, uri, size); reserved {
			return conn, err
		}
	}
	return nil, ErrNoSpace
}

var (
	promisedMu sync.Mutex
	promised   int64 // to connections that are opening, and may not be mapped yet
)

// share returns a connection's share of an address space that is short, or 0.
// A quarter of the space always stays free: Go dies when its heap cannot grow.
// The caller calls done once the connection has opened or failed to.
func share(space, largest int64) (size int64, done func()) {
	promisedMu.Lock()
	defer promisedMu.Unlock()
	if spare := space - space/4 - mapped() - promised; spare >= least {
		size = min(max((spare-manySmall*least)/2, least), largest)
	}
	promised += size
	return size, func() {
		promisedMu.Lock()
		defer promisedMu.Unlock()
		promised -= size
	}
}

func openWithin(ctx context.Context, uri string, size int64) (conn *sqlite3.Conn, reserved bool, err error) {
	defer func() {
		if v := recover(); v != nil {
			if _, refused := v.(syscall.Errno); !refused {
				panic(v)
			}
		}
	}()
	conn, err = sqlite3.OpenContext(sqlite3.WithMaxMemory(ctx, size), uri)
	return conn, true, err
}
