package proc

import "time"

// Wait returns once the process has ended. It need not be a child.
func (id ID) Wait() {
	id.waitForExit()
	// The system's own wait may be missing, as before Linux 5.3, or forbidden by a sandbox.
	for !id.Gone() {
		time.Sleep(20 * time.Millisecond)
	}
}
