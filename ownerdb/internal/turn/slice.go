package turn

import "time"

// A slice is shorter when many wait, so that all of theirs together stay within a bound.
const (
	longestSlice = 2 * time.Millisecond
	allSlices    = 32 * time.Millisecond
)

// A slice is a span of time in which a free turn may be taken out of order. A connection that writes again
// at once still has its pages cached, and the next one does not. Each waiter that gets the turn begins one.
type slice struct {
	end     time.Time
	length  time.Duration
	takenAt time.Time     // zero while the turn is free
	held    time.Duration // for how long the turn has been, so far
	// full is set if the turn was held for most of the slice before. This one will probably go the same way.
	full bool
}

func (s *slice) begin(now time.Time, waiting int) {
	length := min(longestSlice, allSlices/time.Duration(waiting))
	*s = slice{end: now.Add(length), length: length, takenAt: now, full: s.held > s.length*3/4}
}

// admit reports whether the turn may be taken out of order, and if so counts it as held.
func (s *slice) admit(now time.Time) bool {
	if !now.Before(s.end) {
		return false
	}
	s.takenAt = now
	return true
}

// release reports whether the waiters can sleep until the end of the slice. Waking one costs a tenth of
// a commit, and in a full slice it would only find the turn taken again.
func (s *slice) release(now time.Time) (sleep bool) {
	if !s.takenAt.IsZero() {
		s.held += now.Sub(s.takenAt)
	}
	s.takenAt = time.Time{}
	return s.full && now.Before(s.end)
}
