//go:build !windows

package osfile

import "path/filepath"

// An ID tells apart the files that exist at one time.
type ID struct{ Dev, Ino uint64 }

// followLinks returns the path of an existing file without symbolic links.
func followLinks(path string) (string, error) { return filepath.EvalSymlinks(path) }
