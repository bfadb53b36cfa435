package claim

import (
	"maps"
	"path/filepath"
	"sync"
	"time"

	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// A Listener learns when a drain waits for a database. It costs nothing until Asked is called.
// The zero Listener is ready, and it is safe for concurrent use.
type Listener struct {
	// All are guarded by listening.
	asked   chan struct{}
	told    bool // asked is closed
	stopped bool
}

// A drain writes nothing and knows no way to signal, so one goroutine looks for its flag, for all listeners.
var listening struct {
	sync.Mutex
	paths   map[*Listener]string
	polling bool
}

// PollPause is how often a drain is looked for: too short for a person to notice.
const PollPause = 50 * time.Millisecond

// Asked returns a channel that is closed once a drain waits for the database at path, which is resolved.
// After that drain has ended, it returns a new channel. With an empty path the channel is never closed.
func (l *Listener) Asked(path string) <-chan struct{} {
	listening.Lock()
	defer listening.Unlock()
	listens := !l.stopped && path != ""
	if l.asked == nil || l.told && listens && !Drained(path, map[string]bool{}) {
		l.asked, l.told = make(chan struct{}), false
	}
	if l.told || !listens {
		return l.asked
	}
	if listening.paths == nil {
		listening.paths = map[*Listener]string{}
	}
	listening.paths[l] = path
	if !listening.polling {
		listening.polling = true
		go poll()
	}
	return l.asked
}

// Stop ends the listening for good. A channel that is still open stays so.
func (l *Listener) Stop() {
	listening.Lock()
	defer listening.Unlock()
	l.stopped = true
	delete(listening.paths, l)
}

func poll() {
	for {
		listening.Lock()
		paths := maps.Clone(listening.paths)
		listening.polling = len(paths) > 0
		listening.Unlock()
		if len(paths) == 0 {
			return
		}
		start, flagged := time.Now(), map[string]bool{}
		for l, path := range paths {
			if Drained(path, flagged) {
				l.tell()
			}
		}
		// With thousands of folders the looks are rarer, so that they never take much of a core.
		time.Sleep(min(max(PollPause, 50*time.Since(start)), time.Second))
	}
}

func (l *Listener) tell() {
	listening.Lock()
	defer listening.Unlock()
	if _, waiting := listening.paths[l]; waiting {
		delete(listening.paths, l)
		close(l.asked)
		l.told = true
	}
}

// Drained reports whether a drain has barred path. flagged remembers the answers for folders.
func Drained(path string, flagged map[string]bool) bool {
	if !drainAt(filepath.Dir(path), flagged) {
		return false
	}
	_, barred, _ := sidecar.Barred(path) // if that fails, the next look asks again
	return barred
}

// drainAt reports whether a drain has its flag on the folder, or on any above it.
func drainAt(folder string, flagged map[string]bool) bool {
	raised, known := flagged[folder]
	if known {
		return raised
	}
	if dir, err := osfile.OpenDir(folder); err == nil {
		raised, _ = dir.Raised(sidecar.Draining)
		dir.Close()
	}
	if above := filepath.Dir(folder); !raised && above != folder {
		raised = drainAt(above, flagged)
	}
	flagged[folder] = raised
	return raised
}
