// Package handles asks the system which processes have files open. It sees only the processes
// that this user may inspect, and it is slow: one call should serve a whole batch.
package handles

import "github.com/ownerdb/ownerdb/internal/osfile"

// Files are the files to look for, with a path for each.
type Files map[osfile.ID]string

// Holders lists the pids that have each file open, each pid once.
type Holders map[osfile.ID][]int

// add relies on a scan going process by process.
func (h Holders) add(id osfile.ID, pid int) {
	if pids := h[id]; len(pids) == 0 || pids[len(pids)-1] != pid {
		h[id] = append(pids, pid)
	}
}
