package supervise

import (
	"os"
	"os/exec"
)

// startWith starts cmd. It has nothing to pass on, since locks are not inherited.
func startWith(cmd *exec.Cmd, _ []*os.File) error { return cmd.Start() }
