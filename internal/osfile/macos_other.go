//go:build !darwin && !likemacos

package osfile

import "errors"

// MacOS is set on macOS, and on Linux under the likemacos tag.
const MacOS = false

// RemoveUnopened is [Dir.Remove]. Only macOS can refuse because the file is open.
func (d *Dir) RemoveUnopened(name string) error { return d.Remove(name) }

// AskByLink works on macOS only.
func (d *Dir) AskByLink(_, _ string) error { return errors.ErrUnsupported }
