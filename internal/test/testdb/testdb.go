// Package testdb makes databases and owners for tests that do not link SQLite.
// It edits sidecars by the offsets in docs/protocol.md, and so holds the code to that page.
package testdb

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ownerdb/ownerdb/internal/claim"
	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
	"github.com/ownerdb/ownerdb/internal/test/testproc"
	_ "github.com/ownerdb/ownerdb/owner" // for the errors of a claim
)

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Dir returns a temporary directory by its real path.
func Dir(t testing.TB) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	Must(t, err)
	return dir
}

// PublicDir is [Dir] for a directory that every user can open.
func PublicDir(t testing.TB) string {
	dir := Dir(t)
	Must(t, os.Chmod(dir, 0o755))
	Must(t, os.Chmod(filepath.Dir(dir), 0o755))
	return dir
}

// Write writes a file of 4096 bytes that starts like a database.
func Write(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, append([]byte("SQLite format 3\x00"), make([]byte, 4080)...), 0o644)
}

// WriteNoise writes a file of 4096 bytes that looks like an encrypted database.
func WriteNoise(path string) error {
	noise := make([]byte, 4096)
	rand.Read(noise)
	return os.WriteFile(path, noise, 0o644)
}

// SetModified sets a file's mtime to that long ago.
func SetModified(path string, age time.Duration) error {
	return os.Chtimes(path, time.Time{}, time.Now().Add(-age))
}

// Claim claims a database, which it writes if it is missing. With "" it names no lifetime.
func Claim(path, life string, request claim.Request) (*claim.Claim, error) {
	if life != "" {
		l, err := lifetime.Parse(life)
		if err != nil {
			return nil, err
		}
		request.Lifetime = &l
	}
	if _, err := os.Stat(path); err != nil {
		if err := Write(path); err != nil {
			return nil, err
		}
	}
	request.Access, request.Role = osfile.Write, max(request.Role, sidecar.RoleOwner)
	return claim.Take(context.Background(), path, request)
}

// Make makes a database whose owner declared a lifetime and has closed it.
func Make(path, life string) error {
	c, err := Claim(path, life, claim.Request{Label: "maker"})
	if err == nil {
		c.Release()
	}
	return err
}

// Parts are for [testproc.Main]: "owner PATH LIFETIME LABEL [orphan]" and "plain PATH", which only opens the file.
var Parts = map[string]func(args []string) error{
	"owner": func(args []string) error {
		request := claim.Request{Label: args[2], Connections: 1}
		if len(args) > 3 {
			request.ReadyBy = time.Now()
		}
		c, err := Claim(args[0], args[1], request)
		if err == nil {
			testproc.Hold()
			c.Release()
		}
		return err
	},
	"plain": func(args []string) error {
		f, err := os.OpenFile(args[0], os.O_RDWR, 0)
		if err == nil {
			testproc.Hold()
			f.Close()
		}
		return err
	},
}

// Start starts one of [Parts] and waits until it has its file open.
func Start(t testing.TB, part string, args ...string) *testproc.Child {
	t.Helper()
	child := testproc.Start(t, testproc.Command(part, args...))
	child.Expect("ready")
	return child
}

// Edit changes a sector of a database's sidecar, and mends its checksum. Sector 0 is the header, 2 the first slot.
func Edit(db string, sector int64, change func(b []byte)) error {
	f, err := os.OpenFile(db+"-owner", os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	b := make([]byte, 512)
	if _, err := f.ReadAt(b, 512*sector); err != nil {
		return err
	}
	change(b)
	binary.LittleEndian.PutUint32(b[508:], crc32.ChecksumIEEE(b[:508]))
	_, err = f.WriteAt(b, 512*sector)
	return err
}

// Age makes it look as if a database was last written and closed that long ago.
func Age(db string, age time.Duration) error {
	then := time.Now().Add(-age)
	for m := range family.Members {
		if err := os.Chtimes(m.Name(db), then, then); err != nil && m == family.DB {
			return err
		}
	}
	info, _ := osfile.Anywhere.Stat(db)
	err := Edit(db, 0, func(b []byte) {
		binary.LittleEndian.PutUint64(b[32:], uint64(info.Birth)) // macOS moves it back with the mtime
		binary.LittleEndian.PutUint64(b[40:], uint64(then.UnixNano()))
		binary.LittleEndian.PutUint64(b[48:], uint64(info.Modified))
		binary.LittleEndian.PutUint64(b[168:], uint64(info.Changed))
	})
	if os.IsNotExist(err) {
		return nil
	}
	return err
}

// Files lists what is below dir, with slashes.
func Files(t testing.TB, dir string) []string {
	t.Helper()
	names := []string{}
	Must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}
