//go:build wine

package inuse

import (
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Wine's Restart Manager never names a process. So that naming and killing holders can be tested there,
// .ci/wine builds with this search through the system's handles in addition.
func init() {
	restartManagerUsers := users
	users = func(path string) ([]processInfo, error) {
		if _, err := restartManagerUsers(path); err != nil {
			return nil, err
		}
		return usersByHandle(path)
	}
}

type handleEntry struct { // SYSTEM_HANDLE_TABLE_ENTRY_INFO_EX
	_, pid  uintptr
	handle  windows.Handle
	access  uint32
	_, kind uint16
	_       [2]uint32
}

func usersByHandle(path string) (list []processInfo, err error) {
	own, err := windows.CreateFile(windows.StringToUTF16Ptr(path), 0, 0, nil, windows.OPEN_EXISTING, 0, 0)
	if err != nil {
		return nil, nil //nolint:nilerr // it has gone
	}
	defer windows.CloseHandle(own) //nolint:errcheck // nothing was written
	table := new(struct {          // SYSTEM_HANDLE_INFORMATION_EX
		count, _ uintptr
		entries  [1 << 15]handleEntry
	})
	err = windows.NtQuerySystemInformation(windows.SystemExtendedHandleInformation, unsafe.Pointer(table), uint32(unsafe.Sizeof(*table)), nil)
	if err != nil {
		return nil, err
	}
	entries := table.entries[:table.count]
	mine := entries[slices.IndexFunc(entries, func(e handleEntry) bool { return int(e.pid) == os.Getpid() && e.handle == own })]
	want := mine.fileIndex()
	for _, e := range entries {
		// The handles of a search, this one or another, have no access to the data.
		hasData := e.access&(windows.FILE_READ_DATA|windows.FILE_WRITE_DATA) != 0
		if e.kind == mine.kind && hasData && e.fileIndex() == want {
			list = append(list, processInfo{pid: uint32(e.pid)})
		}
	}
	return list, nil
}

// fileIndex returns zeros for what is no file, or has been closed meanwhile.
// It copies the handle, which keeps that file open for a moment, whoever it belongs to.
func (e handleEntry) fileIndex() (index [2]uint32) {
	process, err := windows.OpenProcess(windows.PROCESS_DUP_HANDLE, false, uint32(e.pid))
	if err != nil {
		return index
	}
	defer windows.CloseHandle(process) //nolint:errcheck // nothing was written
	var h windows.Handle
	if windows.DuplicateHandle(process, e.handle, windows.CurrentProcess(), &h, 0, false, 0) != nil {
		return index
	}
	defer windows.CloseHandle(h) //nolint:errcheck // nothing was written
	var info windows.ByHandleFileInformation
	if kind, _ := windows.GetFileType(h); kind == windows.FILE_TYPE_DISK {
		_ = windows.GetFileInformationByHandle(h, &info)
	}
	return [2]uint32{info.FileIndexHigh, info.FileIndexLow}
}
