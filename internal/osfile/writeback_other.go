//go:build !linux

package osfile

import "os"

// StartWriting does nothing: only Linux can start on a part of a file without waiting for it.
func StartWriting(*os.File, int64, int64) {}
