package proc

import "golang.org/x/sys/windows"

func (id ID) waitForExit() {
	process, err := windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(id.PID))
	if err != nil {
		return
	}
	defer windows.CloseHandle(process) //nolint:errcheck // nothing was written
	// Gone is asked after the handle is taken, so that the handle is known to be this process's.
	if !id.Gone() {
		_, _ = windows.WaitForSingleObject(process, windows.INFINITE)
	}
}
