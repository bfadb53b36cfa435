//go:build darwin || likemacos

package osfile

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/ownerdb/ownerdb/internal/failpoint"
)

// MacOS is set on macOS, and on Linux under the likemacos tag, which is for tests. There is no lease then.
// Instead the kernel can refuse to unlink a file that is open.
const MacOS = true

// Lease always returns [ErrNoLease].
func (f *File) Lease() error { return ErrNoLease }

// Unlease does nothing.
func (f *File) Unlease() {}

// RemoveUnopened unlinks the named file, or returns [ErrBusy] if a process of any user has it open, even this one.
func (d *Dir) RemoveUnopened(name string) error {
	err := retry(func() error { return d.unlinkUnopened(name) })
	if errors.Is(err, unix.EBUSY) {
		err = ErrBusy
	}
	return d.fail("remove", name, err)
}

// AskByLink is [Dir.RemoveUnopened] as a mere question: it links the file as spare, and removes that name.
// Not every file system has links or refuses, so believe nil only after ErrBusy for a file known to be open.
func (d *Dir) AskByLink(name, spare string) error {
	if err := retry(func() error { return unix.Linkat(d.sys.fd, spelled(d.sys.fd, name), d.sys.fd, spare, 0) }); err != nil {
		return d.fail("link", name, err)
	}
	failpoint.At("remove.linked")
	err := d.RemoveUnopened(spare)
	if err != nil {
		_ = d.Remove(spare)
	}
	return err
}

// Nothing is protected here: see [File.Protect].
func (*File) shareProtection() {}
func (*File) unprotect(bool)   {}
