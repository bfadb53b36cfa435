package osfile

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Exchange swaps the names of two files in one step, or returns an error that is [errors.ErrUnsupported].
func Exchange(a, b string) error {
	// Asked to swap, the driver of FAT volumes overwrites b and reports success.
	if mount, _ := MountOf(b); mount.LateIDs {
		return errors.ErrUnsupported
	}
	return Anywhere.fail("exchange", a, retry(func() error { return unix.RenamexNp(a, b, unix.RENAME_SWAP) }))
}
