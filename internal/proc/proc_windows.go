package proc

import (
	"errors"
	"hash/fnv"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// here stands for the machine: start times are absolute, so boots need no telling apart.
func here() (place Place) {
	host, _ := os.Hostname()
	h := fnv.New128a()
	h.Write([]byte(host))
	h.Sum(place.Boot[:0])
	return place
}

// with calls f with a handle of the running process.
func with(pid int, f func(windows.Handle) error) error {
	h, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION|windows.SYNCHRONIZE, false, uint32(pid))
	if errors.Is(err, windows.ERROR_INVALID_PARAMETER) && pid > 0 {
		return ErrGone
	}
	if err != nil {
		return err
	}
	defer windows.CloseHandle(h) //nolint:errcheck // nothing was written
	if event, _ := windows.WaitForSingleObject(h, 0); event == windows.WAIT_OBJECT_0 {
		return ErrGone
	}
	return f(h)
}

// Lookup describes the process that has this pid now.
func Lookup(pid int) (info Info, err error) {
	err = with(pid, func(h windows.Handle) error {
		var created, exited, kernel, user windows.Filetime
		if err := windows.GetProcessTimes(h, &created, &exited, &kernel, &user); err != nil {
			return err
		}
		var basic windows.PROCESS_BASIC_INFORMATION
		err := windows.NtQueryInformationProcess(h, windows.ProcessBasicInformation, unsafe.Pointer(&basic), uint32(unsafe.Sizeof(basic)), nil)
		start := uint64(created.HighDateTime)<<32 | uint64(created.LowDateTime)
		info = Info{ID{pid, start}, int(basic.InheritedFromUniqueProcessId)}
		return err
	})
	return info, err
}

func all() (infos []Info) {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		return nil
	}
	defer windows.CloseHandle(snapshot) //nolint:errcheck // nothing was written
	entry := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	for err = windows.Process32First(snapshot, &entry); err == nil; err = windows.Process32Next(snapshot, &entry) {
		if info, err := Lookup(int(entry.ProcessID)); err == nil {
			infos = append(infos, info)
		}
	}
	return infos
}

// Describe returns a process's executable, or "" where it is hidden. Users have no number here.
func Describe(pid int) (executable string, uid int) {
	_ = with(pid, func(h windows.Handle) error {
		name := make([]uint16, windows.MAX_LONG_PATH)
		size := uint32(len(name))
		err := windows.QueryFullProcessImageName(h, 0, &name[0], &size)
		executable = windows.UTF16ToString(name)
		return err
	})
	return executable, -1
}

func commandLine(pid int) (args []string) {
	err := with(pid, func(h windows.Handle) error {
		var reply struct {
			line windows.NTUnicodeString
			text [1 << 15]uint16
		}
		err := windows.NtQueryInformationProcess(h, windows.ProcessCommandLineInformation, unsafe.Pointer(&reply), uint32(unsafe.Sizeof(reply)), nil)
		if err == nil {
			args, err = windows.DecomposeCommandLine(windows.UTF16ToString(reply.text[:min(int(reply.line.Length)/2, len(reply.text))]))
		}
		return err
	})
	if err != nil {
		executable, _ := Describe(pid)
		return []string{executable}
	}
	return args
}
