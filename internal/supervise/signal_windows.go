package supervise

import (
	"errors"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Signals are those that a wrapper should outlive. Go reports a console that is being closed as SIGTERM.
var Signals = []os.Signal{os.Interrupt, syscall.SIGTERM}

// Terminate ends a process: Windows has no way to ask.
func Terminate(p *os.Process) error {
	err := p.Kill()
	// A process that is already on its way out refuses with "Access is denied", and has its exit code.
	_ = p.WithHandle(func(h uintptr) {
		const stillActive = 259
		var code uint32
		if err != nil && windows.GetExitCodeProcess(windows.Handle(h), &code) == nil && code != stillActive {
			err = os.ErrProcessDone
		}
	})
	return err
}

var resumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")

// The console sends Ctrl-C to every process that is attached to it.
func broadcast(os.Signal) bool { return true }

// tie puts the suspended child in a job that ends it when the job's last handle closes, which is this process's,
// and lets it run. After untie, what the child has left running goes on.
func tie(p *os.Process) (untie func(), err error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, os.NewSyscallError("CreateJobObject", err)
	}
	limit := func(flags uint32) error {
		var info windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
		info.BasicLimitInformation.LimitFlags = flags | windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK // or else asking for that fails
		_, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)))
		return err
	}
	untie = func() {
		_ = limit(0)
		_ = windows.CloseHandle(job)
	}
	if err := limit(windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE); err != nil {
		untie()
		return nil, os.NewSyscallError("SetInformationJobObject", err)
	}
	handleErr := p.WithHandle(func(h uintptr) {
		if err = os.NewSyscallError("AssignProcessToJobObject", windows.AssignProcessToJobObject(job, windows.Handle(h))); err != nil {
			return
		}
		if status, _, _ := resumeProcess.Call(h); status != 0 {
			err = os.NewSyscallError("NtResumeProcess", windows.NTStatus(status))
		}
	})
	if err = errors.Join(handleErr, err); err != nil {
		untie()
		return nil, err
	}
	return untie, nil
}
