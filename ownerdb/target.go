package ownerdb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	sqlitevfs "github.com/ncruces/go-sqlite3/vfs"

	"github.com/ownerdb/ownerdb/ownerdb/internal/dsn"
	"github.com/ownerdb/ownerdb/ownerdb/internal/memory"
	"github.com/ownerdb/ownerdb/vfs"
)

func parseName(name string) (*dsn.Config, vfs.Options, error) {
	config, err := dsn.Parse(name)
	if err != nil {
		return nil, vfs.Options{}, err
	}
	ownership, err := vfs.ParseOptions(config.Owner)
	return config, ownership, err
}

// A target is a database that has been claimed.
type target struct {
	owner  *vfs.Owner
	uri    string    // opens the database through the owner
	memory io.Closer // keeps an in-memory database while no connection does

	memoryName string // that database's, within the process
}

// claim returns a target, which holds the database if it exists.
func claim(ctx context.Context, config *dsn.Config, o vfs.Options) (t target, err error) {
	base := sqlitevfs.Find(config.VFS)
	if base == nil {
		return t, fmt.Errorf("ownerdb: vfs=%q is not registered: import the package that provides it", config.VFS)
	}
	ownerBase := base
	if plainFiles(config) {
		ownerBase = nil
	}
	if t.owner, err = vfs.NewOwner(ownerBase, o); err != nil {
		return t, err
	}

	path, through := config.Path, t.owner.VFS()
	switch {
	case config.Memory:
		// There is nothing to own, but attached files are still guests.
		through = "ownerdb-memory-" + config.VFS
		sqlitevfs.Register(through, memory.Wrap(vfs.Wrap(base)))
		path, t.memory = memory.Hold(config.SharedName())
		t.memoryName = path
	case path != "":
		if plainFiles(config) {
			path = absolute(path)
		}
		if err := t.owner.Hold(ctx, path, config.ReadOnly); err != nil {
			return t, errors.Join(err, t.release())
		}
	}
	t.uri = config.URI(path, through)
	return t, nil
}

func (t target) release() error {
	if t.memory != nil {
		_ = t.memory.Close() // it cannot fail
	}
	return t.owner.Close()
}

// plainFiles reports whether config names no VFS that could give file names
// or pragmas a meaning of its own.
func plainFiles(config *dsn.Config) bool {
	return config.VFS == "" || config.VFS == "os" || config.VFS == vfs.Name
}

// absolute keeps a pool on one file when the program changes directory.
func absolute(path string) string {
	if runtime.GOOS == "windows" {
		if abs, err := filepath.Abs(path); err == nil {
			return abs
		}
	} else if !filepath.IsAbs(path) {
		if dir, err := os.Getwd(); err == nil {
			return dir + "/" + path // not cleaned: link/.. need not be "."
		}
	}
	return path
}
