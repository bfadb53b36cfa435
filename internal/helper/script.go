package helper

import (
	"errors"
	"os"
	"strconv"

	"github.com/ownerdb/ownerdb/internal/proc"
)

// ScriptKey is the environment variable in which a package's ownerdb script gives its pid, where it cannot become
// the binary and runs it as a child. The script passes signals on, but cannot do that with KILL.
const ScriptKey = "OWNERDB_SCRIPT_PID"

// DieWithScript makes this process end when the script in [ScriptKey] does. It returns the script's pid, or 0.
func DieWithScript() int {
	script, _ := strconv.Atoi(os.Getenv(ScriptKey))
	if script != 0 {
		os.Unsetenv(ScriptKey)
		go killWith(script, proc.Self().ID)
	}
	return script
}

// killWith waits for the script to end, and then kills the process that it stood for.
func killWith(script int, target proc.ID) {
	if info, err := proc.Lookup(script); err == nil {
		info.Wait()
	} else if !errors.Is(err, proc.ErrGone) {
		return
	}
	if p, err := target.Find(); err == nil {
		_ = p.Kill()
	}
}
