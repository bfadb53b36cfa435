//go:build !linux && !darwin

package osfile

import "errors"

// CloseDropsLocks is false: here no lock belongs to the process as a whole, so its descriptors do not matter.
const CloseDropsLocks = false

// A Descriptor is the number of a file that some part of this process has open.
type Descriptor int

// Descriptors lists none.
func Descriptors() (files map[ID][]Descriptor, total int, err error) { return nil, 0, nil }

// Is returns false.
func (Descriptor) Is(ID) bool { return false }

// ReadAt fails.
func (Descriptor) ReadAt([]byte, int64) (int, error) { return 0, errors.ErrUnsupported }

// Descriptor returns -1.
func (*File) Descriptor() Descriptor { return -1 }

// OpenedAs returns false.
func (*File) OpenedAs(string, Access) bool { return false }

// LockedHere returns false.
func (*File) LockedHere() bool { return false }
