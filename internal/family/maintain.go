package family

import (
	"errors"
	"os"
	"runtime"
	"time"

	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// Maintain calls work, which changes the files but is no use of the database: its lifetime and idle time stay
// as they were. The family has been relaxed, so that work can open it. It ends a watch.
func (l *Locked) Maintain(work func() error) error {
	if err := l.stat(Everything); err != nil {
		return err
	}
	// After a crash, a watch would take a half-folded database for another one, and take away the WAL that it needs.
	if h := l.Sidecar.Header; h.Watching {
		if err := l.fence.Save(withoutMark(h), l.Files[DB].Info); err != nil {
			return err
		}
		l.Sidecar.Header = l.fence.Header
	}
	before, written := l.Header(), time.Unix(0, l.Files.Written())
	stop := l.excuseChanges(before)
	err := work()
	// Without a sidecar, the mtime is all that says how long the database has been idle.
	_ = os.Chtimes(l.Dir.Join(l.Name), time.Time{}, written)
	stop()
	if statErr := l.restat(); statErr != nil {
		return errors.Join(err, statErr)
	}
	if l.Sidecar.Content == sidecar.Valid {
		l.record(Note(before, &l.Files))
	}
	return err
}

// excuseChanges keeps an ephemeral database so, even if this process is killed while it changes the files.
// Until stop, the header says that changes up to a moment from now are no use. Any later one is a stranger's.
func (l *Locked) excuseChanges(h sidecar.Header) (stop func()) {
	const moment = 200 * time.Millisecond
	// On Windows a copy can set the ctime back, so there a stranger's change could pass for an early one.
	if !h.Managed || h.Lifetime.Kind != lifetime.Ephemeral || runtime.GOOS == "windows" {
		return func() {}
	}
	extend := func() {
		h.Changed, h.Written = 0, time.Now().Add(moment).UnixNano() // see changedSinceClose
		l.record(h)
	}
	extend()
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(moment / 10):
				extend()
			}
		}
	}()
	return func() { done <- struct{}{} }
}
