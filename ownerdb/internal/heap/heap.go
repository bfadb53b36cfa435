// Package heap manages the memory in which the engine runs a connection. The
// engine reserves one block of address space for each, uses it from the bottom
// up, and by itself gives nothing back before the connection closes.
package heap

import (
	"os"

	"github.com/ncruces/go-sqlite3"
)

// A Heap is the memory of one open connection.
type Heap struct{ env *sqlite3.ExtEnv }

// Of returns the heap of conn. The engine shows it only to an extension, so
// this loads one that does nothing.
func Of(conn *sqlite3.Conn) (h Heap) {
	// It fails only if the extension does.
	_ = conn.ExtensionInit(
		func(env *sqlite3.ExtEnv) noExtension { h.env = env; return noExtension{} },
		func() (_, _, _, _ int64) { return })
	return h
}

type noExtension struct{}

func (noExtension) Xsqlite3_extension_init(_, _, _ int32) int32 { return 0 }

// Size returns the most bytes that the connection has had in use.
func (h Heap) Size() int { return len(h.env.Buf) }

// From returns the heap from an address on. It is valid until the connection closes.
func (h Heap) From(address uint32) []byte { return h.env.Buf[address:] }

const (
	enginePage = 64 << 10 // the unit of the engine's limit

	// The sizes of the free blocks that Trim looks for.
	largestBlock  = 1 << 30
	smallestBlock = 256 << 10
)

// Trim gives the heap's large free blocks back to the system. It finds them by
// allocating all that it can while the heap may not grow, so it needs to know
// nothing about the allocator, and cannot touch what is in use.
func (h Heap) Trim() {
	env := h.env
	limit := env.Max
	env.Max = int64(h.Size() / enginePage)
	env.Xsqlite3_config_log_go(0) // SQLite logs each allocation that fails

	var blocks []int32
	page := int64(os.Getpagesize())
	for size := int64(largestBlock); size >= smallestBlock; {
		block := env.Xsqlite3_malloc64(size)
		if block == 0 {
			size /= 2
			continue
		}
		blocks = append(blocks, block)
		start := int64(uint32(block))
		discard(env.Buf[(start+page-1)/page*page : (start+size)/page*page])
	}
	for _, block := range blocks {
		env.Xsqlite3_free(block)
	}

	env.Xsqlite3_config_log_go(1) // the engine passes on the log only if the program has asked for it
	env.Max = limit
}
