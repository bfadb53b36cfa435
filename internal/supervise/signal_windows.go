package supervise

import (
	"os"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/ownerdb/ownerdb/internal/proc"
)

// Signals are those that a wrapper should outlive.
var Signals = []os.Signal{os.Interrupt}

// Terminate ends a process: Windows has no way to ask.
func Terminate(p *os.Process) error { return p.Kill() }

// The console sends Ctrl-C to every process that is attached to it.
func broadcast(os.Signal) bool { return true }

// tie puts the child in a job that ends it when the job's last handle closes, which is this process's.
// After untie, what the child has left running goes on.
func tie(p *os.Process) (untie func(), err error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, os.NewSyscallError("CreateJobObject", err)
	}
	limit := func(flags uint32) error {
		var info windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
		info.BasicLimitInformation.LimitFlags = flags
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
	_ = p.WithHandle(func(h uintptr) { err = windows.AssignProcessToJobObject(job, windows.Handle(h)) })
	if err != nil && !(proc.ID{PID: p.Pid}).Gone() {
		untie()
		return nil, os.NewSyscallError("AssignProcessToJobObject", err)
	}
	return untie, nil
}
