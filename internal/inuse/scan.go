package inuse

import "github.com/ownerdb/ownerdb/internal/osfile"

// Files are the files for [Scan] to look for, with a path for each. A scan sees only the processes that this
// user may inspect, and it is slow: one call should serve a whole batch.
type Files map[osfile.ID]string

// Holders lists the pids that have each file open, each pid once.
type Holders map[osfile.ID][]int

// add relies on a scan going process by process.
func (h Holders) add(id osfile.ID, pid int) {
	if pids := h[id]; len(pids) == 0 || pids[len(pids)-1] != pid {
		h[id] = append(pids, pid)
	}
}
