//go:build !linux && !darwin

package vfs

import (
	"errors"
	"os"

	engine "github.com/ncruces/go-sqlite3/vfs"

	"github.com/ownerdb/ownerdb/internal/osfile"
)

// On Windows a new file takes its permissions from its folder, an open file cannot be removed or replaced,
// and every lock belongs to a handle.

func createCompanion(string, osfile.Info, *osfile.File) (osfile.Info, error) {
	return osfile.Info{}, errors.ErrUnsupported
}

func createCopy(path string, _ osfile.Info) error {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o666)
	if err != nil {
		return err
	}
	return f.Close()
}

func mendCompanion(string, osfile.Info, *osfile.File) {}
func accessList(*osfile.File) []byte                  { return nil }
func hasName(any, string) bool                        { return true }
func tagged(string) bool                              { return false }
func untag(any)                                       {}
func (*holding) tag(any)                              {}
func (*holding) clearCompanions() error               { return nil }
func (*holding) clearForSuccessor()                   {}
func closeGently(f engine.File) error                 { return f.Close() }
func (*holding) checkOtherDrivers(bool) error         { return nil }
func (*holding) protect(any) bool                     { return true }
