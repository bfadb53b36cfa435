package helper

import (
	"errors"
	"os"
	"strconv"

	"github.com/ownerdb/ownerdb/internal/proc"
)

// ScriptKey is the environment variable in which a package's ownerdb script gives its pid, on Windows,
// where it cannot become the binary and runs it as a child.
const ScriptKey = "OWNERDB_SCRIPT_PID"

// DieWithScript makes this process end when the script in [ScriptKey] does.
func DieWithScript() {
	script, _ := strconv.Atoi(os.Getenv(ScriptKey))
	if script == 0 {
		return
	}
	os.Unsetenv(ScriptKey)
	go func() {
		if info, err := proc.Lookup(script); err == nil {
			info.Wait()
		} else if !errors.Is(err, proc.ErrGone) {
			return
		}
		os.Exit(1)
	}()
}
