package osfile

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Exchange swaps the names of two files in one step, or returns [errors.ErrUnsupported].
func Exchange(a, b string) error {
	err := retry(func() error { return unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE) })
	if errors.Is(err, unix.EINVAL) {
		err = errors.ErrUnsupported
	}
	return Anywhere.fail("exchange", a, err)
}
