package vfs

import "sync"

// Connections that come without a pool share an owner when their URIs agree. With a claim each, the kernel
// would walk a thousand pins for every lock of a thousand connections.
type ownerKey struct {
	path     string
	options  Options
	writable bool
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
		o.request, _ = key.options.request()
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
