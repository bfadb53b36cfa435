package vfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/ownerdb/ownerdb/internal/claim"
	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
	"github.com/ownerdb/ownerdb/internal/text"
	"github.com/ownerdb/ownerdb/vfs/internal/reread"
)

// A holding is a claim on one file, and what the connections under it share.
// An owner has more than one only if its database was replaced.
type holding struct {
	*claim.Claim     // guarded by the owner's mutex
	files        int // open under it; guarded likewise

	path     string // as the engine wrote it
	resolved string // without symbolic links
	pinned   osfile.Info
	// unwritable is set if the database was asked for with write access and could only be had without.
	unwritable bool

	pages, walPages reread.Shared
	spared          atomic.Pointer[sparing] // see SpareWAL

	moved   atomic.Bool // as last seen
	keptMu  sync.Mutex
	keptWAL *companion // see wal.Close
}

// acquire claims the database at path, which is resolved without its symbolic links.
//
// It makes a read-only open a guest. Like SQLite's own VFSes, and unlike the engine's,
// it makes do with reading a file that cannot be written. A file that it creates is no wider than like, if that is set.
func acquire(ctx context.Context, path, resolved string, request claim.Request, like *osfile.Info) (*holding, error) {
	if request.Access == osfile.Read {
		request.Role = sidecar.RoleGuest
	}
	copying := like != nil && request.Access&osfile.Create != 0
	if copying {
		request.Access &^= osfile.Create
	}
	held, err := claim.Acquire(ctx, resolved, request)
	for copying && errors.Is(err, fs.ErrNotExist) { // so no fence stood in the way
		if err = createCopy(resolved, *like); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		held, err = claim.Acquire(ctx, resolved, request)
	}
	if err != nil && request.Access != osfile.Read && osfile.ReadOnly(err) {
		request.Access = osfile.Read
		if c, readErr := acquire(ctx, path, resolved, request, nil); readErr == nil {
			c.unwritable = true
			return c, nil
		}
	}
	if err != nil {
		return nil, err
	}
	return &holding{Claim: held, path: path, resolved: resolved, pinned: held.Pinned()}, nil
}

// covers reports whether path names the file that c holds.
func (c *holding) covers(path string) bool {
	if _, moved := c.checkName(); moved || path == c.path {
		return !moved
	}
	info, err := osfile.Anywhere.Stat(path)
	return err == nil && c.is(info.ID)
}

// is reports whether id is that of the file that c holds. See [osfile.Mount.LateIDs].
func (c *holding) is(id osfile.ID) bool { return id == c.pinned.ID || c.Renumbered(id) }

func (c *holding) recount() { _ = c.Update(func(s *sidecar.Stamp) { s.Connections = c.files }) }

// release ends the claim, which has no files. It fails only to say that commits have been left behind in a WAL.
func (c *holding) release() error {
	defer c.Release()
	c.clearForSuccessor()
	left := c.keptWAL // no connection is there to change it
	if left == nil {
		return nil
	}
	defer c.keepWAL(nil)
	if size, _ := left.Size(); size == 0 || family.Exists(c.resolved) || !hasName(left, left.path) {
		return nil
	}
	return errors.Join(fmt.Errorf("the last commits may be only in %s: %w", text.Escape(left.path), &MovedError{c.path}), c.Watch())
}
