package vfs

import (
	"sync"

	"github.com/ownerdb/ownerdb/internal/claim"
)

// Connections that come without a pool share an owner when their URIs agree. With a claim each, the kernel
// would walk a thousand pins for every lock of a thousand connections.
type ownerKey struct {
	path     string
	options  Options
	writable bool
	attached bool // it has inherited the VFS, and so is a guest that uses the database
}

var (
	borrowedMu sync.Mutex
	borrowed   = map[ownerKey]*Owner{}
)

// borrow returns the owner for a key, whose options are valid. Singletons share nothing.
func borrow(key ownerKey) *Owner {
	borrowedMu.Lock()
	defer borrowedMu.Unlock()
	o := borrowed[key]
	if o == nil {
		o = &Owner{options: key.options, key: key}
		o.request, _ = claim.Options(key.options).Request()
		o.request.Passive = o.request.Passive && !key.attached
		if !key.options.Singleton {
			borrowed[key] = o
		}
	}
	o.users++
	return o
}

// giveBack ends a borrow. A pool's owner is not borrowed.
func (o *Owner) giveBack() {
	if o.name != "" {
		return
	}
	borrowedMu.Lock()
	defer borrowedMu.Unlock()
	if o.users--; o.users == 0 {
		delete(borrowed, o.key)
	}
}
