package osfile

import "golang.org/x/sys/unix"

// Exchange swaps the names of two files in one step, or returns an error that is [errors.ErrUnsupported].
func Exchange(a, b string) error {
	return Anywhere.fail("exchange", a, retry(func() error { return unix.RenamexNp(a, b, unix.RENAME_SWAP) }))
}
