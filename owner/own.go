// Package owner lets a Go program own a SQLite database, whichever driver it opens it with. While it does,
// "ownerdb status" names the program, cleanup leaves the database alone, and the lifetime that it has declared holds.
//
//	claim, err := owner.Own(ctx, "app.db", owner.Options{Label: "web", Lifetime: "14d"})
//	if err != nil {
//		return err
//	}
//	defer claim.Release()
//	db, err := sql.Open("sqlite3", "app.db")
//	...
//	defer db.Close()
//
// The package also has the types that the driver, the VFS and package cleanup share. It does not link SQLite.
package owner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/ownerdb/ownerdb/internal/claim"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// A Claim keeps cleanup away from a database until it is released or the process ends.
// It is safe for concurrent use.
type Claim struct {
	mu   sync.Mutex
	held *claim.Claim // nil once released

	path     string
	listener claim.Listener
}

// Own claims the database at path, which is a file's name and no URI. If there is no such file, it creates an
// empty one, which SQLite takes for a new database. It refuses a file that is no database.
// Call it before opening the database: it waits for a fence, which the open would not.
//
// It returns a [*SingletonError] or a [*FencedError] if another process stands in the way. The context bounds the
// wait only. Neither Own nor Release costs the process the locks that its SQLite has on the file.
func Own(ctx context.Context, path string, options Options) (*Claim, error) {
	request, err := claim.Options(options).Request()
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); path == "" || path == ":memory:" || strings.HasPrefix(path, "file:") || err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%q is not the path of a database file", path)
	}
	if path, err = osfile.Resolve(path); err != nil {
		return nil, err
	}
	request.Verify, request.Access = true, osfile.Write|osfile.Create
	if options.Guest {
		request.Access = osfile.Write
	}
	held, err := claim.Take(ctx, path, request)
	if osfile.ReadOnly(err) && request.Lifetime == nil { // whoever can only read the database can still hold it
		request.Role, request.Access = sidecar.RoleGuest, osfile.Read
		if reader, readErr := claim.Take(ctx, path, request); readErr == nil {
			held, err = reader, nil
		}
	}
	if err != nil {
		return nil, err
	}
	return &Claim{held: held, path: path}, nil
}

// Ready records that the owner has come up, so that it is not taken for an orphan when ReadyWithin has passed.
func (c *Claim) Ready() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		return errors.New("the claim has been released")
	}
	return c.held.Update(func(s *sidecar.Stamp) { s.Ready = true })
}

// Asked returns a channel that is closed when a drain waits for this database: a command wants it free, and keeps
// new owners out meanwhile. Close the database and release the claim to give way, or do nothing to refuse.
// Once that drain has ended, Asked returns a new channel. Release does not close the channel.
func (c *Claim) Asked() <-chan struct{} { return c.listener.Asked(c.path) }

// Release ends the claim. Close the database first: what is written afterwards, even by a closing connection's
// checkpoint, counts as another program's use, and ends "ephemeral". It does nothing the second time.
func (c *Claim) Release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listener.Stop()
	if c.held != nil {
		c.held.Release()
		c.held = nil
	}
}
