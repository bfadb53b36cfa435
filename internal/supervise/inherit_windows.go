package supervise

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// startWith starts cmd suspended, so that it can start nothing before tie has put it in a job.
// It has nothing to pass on, since locks are not inherited.
func startWith(cmd *exec.Cmd, _ []*os.File) error {
	given := cmd.SysProcAttr
	defer func() { cmd.SysProcAttr = given }()
	cmd.SysProcAttr = new(syscall.SysProcAttr)
	if given != nil {
		*cmd.SysProcAttr = *given
	}
	cmd.SysProcAttr.CreationFlags |= windows.CREATE_SUSPENDED
	return cmd.Start()
}
