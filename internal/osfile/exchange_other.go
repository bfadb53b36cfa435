//go:build !linux && !darwin

package osfile

import "errors"

// Exchange returns [errors.ErrUnsupported]: here no call swaps the names of two files.
func Exchange(_, _ string) error { return errors.ErrUnsupported }
