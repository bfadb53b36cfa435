package helper

import (
	"errors"
	"os"
	"os/exec"
)

// CanExec reports whether [Exec] can be used. On Windows no process can become another.
func CanExec() bool { return false }

// Exec always fails.
func Exec(string, *exec.Cmd, map[string]any) error { return errors.ErrUnsupported }

func detach([]string) error { return errors.ErrUnsupported }
func shareLock(*os.File)    {}
