//go:build !linux && !darwin && !windows

package osfile

import (
	"errors"
	"fmt"
	"os"
	"runtime"
)

// Without locks that belong to an open file, no Dir or File can be opened, so most of these are never reached.

type (
	dirSys  struct{}
	fileSys struct{}
)

var (
	anywhere       dirSys
	errUnsupported = fmt.Errorf("ownerdb on %s: %w", runtime.GOOS, errors.ErrUnsupported)
)

func OpenDir(string) (*Dir, error)              { return nil, errUnsupported }
func MountOf(string) (Mount, error)             { return Mount{}, errUnsupported }
func Limit() int                                { return 0 }
func (d *Dir) listable() *os.File               { return d.file }
func (*Dir) Close()                             {}
func (*Dir) Self() (Info, error)                { return Info{}, errUnsupported }
func (*Dir) Stat(string) (Info, error)          { return Info{}, errUnsupported }
func (*Dir) Open(string, Access) (*File, error) { return nil, errUnsupported }
func (*Dir) Remove(string) error                { return errUnsupported }
func (*Dir) Rename(_, _ string) error           { return errUnsupported }
func (*Dir) Raise(Flag) error                   { return errUnsupported }
func (*Dir) Lower(Flag)                         {}
func (*Dir) Raised(Flag) (bool, error)          { return false, errUnsupported }
func (*Dir) Sign(int)                           {}
func (*Dir) Signer() int                        { return 0 }
func (*Dir) Inheritable() *os.File              { return nil }
func (*File) Inheritable() *os.File             { return nil }
func (*File) Stat() (Info, error)               { return Info{}, errUnsupported }
func (*File) ReadAt([]byte, int64) (int, error) { return 0, errUnsupported }
func (*File) WriteAt([]byte, int64) error       { return errUnsupported }
func (*File) Sync() error                       { return errUnsupported }
func (*File) Match(_, _ Info, _ bool)           {}
func (*File) Close()                            {}
func (*File) Lease() error                      { return errUnsupported }
func (*File) Unlease()                          {}
func (*File) Unlock(Range)                      {}
func (*File) UnlockAll()                        {}
func (*File) lock(Range, Mode) error            { return errUnsupported }
func (*File) blocked(Range, Mode) (bool, error) { return false, errUnsupported }
