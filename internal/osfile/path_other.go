//go:build !windows

package osfile

import (
	"errors"
	"path/filepath"
	"syscall"
)

// An ID tells apart the files that exist at one time.
type ID struct{ Dev, Ino uint64 }

// followLinks returns the path of an existing file without symbolic links.
func followLinks(path string) (string, error) {
	if !filepath.IsAbs(path) || path != filepath.Clean(path) {
		return filepath.EvalSymlinks(path)
	}
	// Most paths have no link, and readlink says so at half the cost of the lstat that EvalSymlinks uses.
	var target [1]byte
	for rest := path; rest != "/"; rest = filepath.Dir(rest) {
		if _, err := syscall.Readlink(rest, target[:]); !errors.Is(err, syscall.EINVAL) {
			return filepath.EvalSymlinks(path)
		}
	}
	return path, nil
}
