package cleanup

import (
	"context"

	"github.com/ownerdb/ownerdb/internal/family"
)

// A held is a database that stays locked while others are dealt with.
type held struct {
	*family.Locked
	entry *entry
	at    *folder // kept open for it
}

// A heldSet is databases that are removed or released together.
type heldSet []held

func (set *heldSet) add(e *entry, at *folder, locked *family.Locked) {
	*set = append(*set, held{locked, e, at.use()})
}

// remove removes those that are due. With everything it removes all of them or none.
func (set heldSet) remove(ctx context.Context, everything bool) {
	var due []*family.Locked
	var entries []*entry
	for _, h := range set {
		if h.entry.Action == WouldRemove {
			due, entries = append(due, h.Locked), append(entries, h.entry)
		}
	}
	for i, err := range family.Remove(ctx, due, everything) {
		entries[i].removed(err)
	}
}

func (set *heldSet) release() {
	for _, h := range *set {
		h.Release()
		h.at.done()
	}
	*set = nil
}
