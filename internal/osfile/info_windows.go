package osfile

import (
	"io/fs"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"
)

// An ID tells apart the files that exist at one time.
type ID struct {
	Dev, Ino uint64
	long     [16]byte // on ReFS, only this is unique
}

func query[T any](h windows.Handle, class uint32) (T, error) {
	var info T
	err := windows.GetFileInformationByHandleEx(h, class, (*byte)(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)))
	return info, err
}

type (
	fileIDInfo struct { // FILE_ID_INFO
		_  uint64
		id [16]byte
	}
	fileBasicInfo struct { // FILE_BASIC_INFO
		_       [3]int64
		changed windows.Filetime
		_       [2]uint32
	}
	fileTagInfo struct{ _, tag uint32 } // FILE_ATTRIBUTE_TAG_INFO
)

func describe(h windows.Handle) (Info, error) {
	var data windows.ByHandleFileInformation
	if err := windows.GetFileInformationByHandle(h, &data); err != nil {
		return Info{}, err
	}
	basic, err := query[fileBasicInfo](h, windows.FileBasicInfo)
	if err != nil {
		return Info{}, err
	}
	// FAT has no long ids, and its short one is the place of the file's directory entry.
	long, _ := query[fileIDInfo](h, windows.FileIdInfo)
	// Birth stays 0: a new file inherits the creation time of one just removed under that name,
	// while NTFS puts a reuse count in the file index.
	info := Info{
		ID:              ID{uint64(data.VolumeSerialNumber), uint64(data.FileIndexHigh)<<32 | uint64(data.FileIndexLow), long.id},
		RenameChangesID: long.id == [16]byte{},
		Modified:        data.LastWriteTime.Nanoseconds(),
		Size:            int64(data.FileSizeHigh)<<32 | int64(data.FileSizeLow),
		Mode:            0o600,
		Linked:          data.NumberOfLinks > 1,
	}
	if info.Changed = info.Modified; basic.changed != (windows.Filetime{}) { // FAT keeps none
		info.Changed = basic.changed.Nanoseconds()
	}
	switch {
	case data.FileAttributes&windows.FILE_ATTRIBUTE_REPARSE_POINT != 0 && isLink(h):
		info.Mode |= fs.ModeIrregular
	case data.FileAttributes&windows.FILE_ATTRIBUTE_DIRECTORY != 0:
		info.Mode |= fs.ModeDir
	}
	return info, nil
}

// isLink tells a reparse point that stands for another name from one, such as OneDrive's, that holds data.
func isLink(h windows.Handle) bool {
	const nameSurrogate = 0x20000000
	info, err := query[fileTagInfo](h, windows.FileAttributeTagInfo)
	return err != nil || info.tag&nameSurrogate != 0
}

// isMountedFolder reports whether a link to a directory is the only path of that directory,
// as it is for a volume without a drive letter.
func isMountedFolder(path string) bool {
	final, err := followLinks(path)
	return err == nil && strings.EqualFold(literal(final), literal(path))
}

// stat describes a file through a handle without data access, which meets no sharing check.
func stat(path string, flags uint32) (Info, error) {
	h, err := create(path, windows.FILE_READ_ATTRIBUTES, shareAll, windows.OPEN_EXISTING, flags)
	if err != nil {
		return Info{}, err
	}
	defer windows.CloseHandle(h) //nolint:errcheck // nothing was written
	return describe(h)
}

// Stat describes the named file. A mounted folder is a directory, as on Unix.
func (d *Dir) Stat(name string) (Info, error) {
	path := d.Join(name)
	info, err := stat(path, noFollow)
	if info.Mode&fs.ModeIrregular != 0 && isMountedFolder(path) {
		info, err = stat(path, follow)
	}
	return info, d.fail("stat", name, err)
}

// Self describes d.
func (d *Dir) Self() (Info, error) {
	info, err := describe(windows.Handle(d.file.Fd()))
	return info, d.fail("stat", "", err)
}

// Stat describes f.
func (f *File) Stat() (Info, error) {
	info, err := describe(f.sys.handle)
	return info, f.fail("stat", err)
}
