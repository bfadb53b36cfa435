// Package backoff paces retries. Byte-range locks cannot be awaited with a timeout, so every wait polls.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// Moment is how long a step that takes microseconds is waited for, on a loaded machine,
// before its process is taken to be stopped.
const Moment = 3 * time.Second

const (
	first = 50 * time.Microsecond // about one claim or one removal
	last  = 20 * time.Millisecond // too short for a person to notice
)

// A Timer counts from its first pause. The zero value is ready to use.
type Timer struct {
	start time.Time
	step  time.Duration
}

// Pause sleeps for a growing, random time and reports whether to try again:
// false once limit has passed or ctx is done.
func (t *Timer) Pause(ctx context.Context, limit time.Duration) bool {
	if t.step == 0 {
		t.start, t.step = time.Now(), first
	}
	if time.Since(t.start) >= limit || ctx.Err() != nil {
		return false
	}
	time.Sleep(t.step/2 + rand.N(t.step))
	t.step = min(2*t.step, last)
	return true
}
