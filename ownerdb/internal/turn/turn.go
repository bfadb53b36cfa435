// Package turn lets the connections of a process write a database one after
// another, in order of arrival. It only schedules: SQLite's locks still decide
// who may write, so a connection that goes on without the turn is safe.
//
// A transaction that begins with a read can write later only if nobody else has
// meanwhile. So it reserves the turn before it reads. It may never write, though,
// and may even be waiting for a writer, so a reservation can be lost.
package turn

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Queue is the turn at one database. The zero value is ready to use.
type Queue struct {
	mu      sync.Mutex
	holder  *Ticket
	last    *Ticket // the one that had the turn most recently
	waiting []*Ticket
	moved   time.Time // when the turn was last given back after use, or a writer took it from a reservation
	slice   slice
	losesAt time.Time // when the holder's reservation may be taken
	alarm   *time.Timer
	alarmAt time.Time // when it wakes the first in line; zero if it is not set
	habits  habits
	work    atomic.Uint64 // see workDone
	watched atomic.Bool   // a waiter has looked at work since NoteWork last changed it
}

// A Ticket is one connection's place in a queue. It is not for concurrent use.
type Ticket struct {
	queue *Queue
	kind  Kind // of the reservation that it holds or waits for
	lost  bool // that reservation was taken from it
	wake  chan struct{}
}

// Ticket returns a new ticket.
func (q *Queue) Ticket() *Ticket { return &Ticket{queue: q, wake: make(chan struct{}, 1)} }

// Ends are the channels whose closing ends a wait. Any may be nil.
type Ends [3]<-chan struct{}

// Take waits for the turn, or with a kind for a reservation, and reports whether
// it got it. It gives up when one of ends is closed, or when the queue has not
// moved for timeout. It also returns how long the queue had not moved by then.
//
// A writer that runs out of time takes the turn from a reservation.
func (t *Ticket) Take(kind Kind, timeout time.Duration, ends Ends) (got bool, stalled time.Duration) {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	t.kind, t.lost = kind, false
	if q.holder == t || q.freeToTake() {
		q.give(t)
		return true, 0
	}
	if patience[q.habits[kind]].waits == 0 {
		return false, 0
	}

	q.waiting = append(q.waiting, t)
	defer q.leave(t)
	q.setAlarm()
	since, work := time.Now(), q.work.Load()
	workedAt := since
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	for ended := false; !ended; {
		if q.moved.After(since) {
			since = q.moved
		}
		now, limit := time.Now(), timeout
		if latest := q.work.Load(); latest != work || latest%workDone != 0 {
			work, workedAt = latest, now
		}
		q.watched.Store(true)
		if habit := q.habits[kind]; kind != 0 && habit == unknown {
			// It may be about to write, and a writer that is at work is unlikely to be waiting for it.
			limit = min(limit, max(workedAt.Sub(since), 0)+patience[habit].waits)
		} else if kind != 0 {
			limit = min(limit, patience[habit].waits)
		}
		stalled = now.Sub(since)
		first, late := q.waiting[0] == t, stalled >= limit
		switch reserved := q.holder != nil && q.holder.kind != 0; {
		case reserved && first && !now.Before(q.losesAt):
			q.habits.learn(q.holder.kind, onlyReads)
			q.holder.lost = true
			fallthrough
		case q.holder == nil && (first || late), reserved && late && kind == 0:
			if reserved && kind == 0 {
				// A transaction that may only be reading uses up no writer's time, here or further back in line.
				q.moved, stalled = now, 0
			}
			q.slice.begin(now, len(q.waiting))
			q.give(t)
			return true, stalled
		case late:
			q.habits.learn(kind, gaveUp)
			return false, stalled
		}

		timer.Reset(limit - stalled)
		q.mu.Unlock()
		select {
		case <-t.wake:
		case <-timer.C:
		case <-ends[0]:
			ended = true
		case <-ends[1]:
			ended = true
		case <-ends[2]:
			ended = true
		}
		q.mu.Lock()
	}
	return false, stalled
}

// The low bits of Queue.work count the spans of work that are under way, and the rest what has been done.
const workDone = 1 << 20

// NoteWork says that the writer which has the turn is at work just now.
func (t *Ticket) NoteWork() {
	if q := t.queue; q.watched.Load() {
		q.watched.Store(false)
		q.work.Add(workDone)
	}
}

// BeginWork says that it is at work until EndWork.
func (t *Ticket) BeginWork() { t.queue.work.Add(1) }

// EndWork follows BeginWork.
func (t *Ticket) EndWork() { t.queue.work.Add(workDone - 1) }

// TakeAgain takes the turn if that needs no wait, and nobody else has had it since t.
func (t *Ticket) TakeAgain() bool {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.last != t || !q.freeToTake() {
		return false
	}
	t.kind, t.lost = 0, false
	q.give(t)
	return true
}

func (q *Queue) freeToTake() bool {
	return q.holder == nil && (len(q.waiting) == 0 || q.slice.admit(time.Now()))
}

// ExpectWrites says that transactions of a kind write, before any has been seen to.
func (t *Ticket) ExpectWrites(kind Kind) {
	t.queue.mu.Lock()
	defer t.queue.mu.Unlock()
	t.queue.habits.learn(kind, writes)
}

// LearnNothing comes before the release of a reservation that has shown nothing of what its transaction does.
func (t *Ticket) LearnNothing() {
	t.queue.mu.Lock()
	defer t.queue.mu.Unlock()
	t.kind = 0
}

// Upgrade is for a transaction of the given kind that has read and is about to write.
// It takes the turn if t has reserved it or nobody has it. It never waits: the
// holder's commit would put what it has read out of date.
func (t *Ticket) Upgrade(kind Kind) bool {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if t.lost && kind == t.kind {
		q.habits.learn(kind, writesLate)
	}
	q.habits.learn(kind, writes)
	if q.holder != nil && q.holder != t {
		return false
	}
	t.kind, q.holder = 0, t
	return true
}

// Seize takes the turn for a connection that has got SQLite's write lock without it.
func (t *Ticket) Seize() {
	t.queue.mu.Lock()
	defer t.queue.mu.Unlock()
	t.kind, t.queue.holder = 0, t
}

// Release gives back the turn or the reservation, if t still has it. A holder
// that was kept waiting by another process has not used it: then the time that
// those behind it have waited goes on counting.
func (t *Ticket) Release(used bool) {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.holder != t {
		return
	}
	q.holder, q.last = nil, t
	q.habits.learn(t.kind, hasRead)
	if len(q.waiting) == 0 {
		q.slice = slice{}
		return
	}
	now := time.Now()
	if used {
		q.moved = now
	}
	if q.slice.release(now) {
		q.wakeFirstAt(q.slice.end)
	} else {
		q.wakeFirst()
	}
}

func (q *Queue) give(t *Ticket) {
	q.holder = t
	if t.kind != 0 {
		habit := q.habits[t.kind]
		if habit == gaveUp {
			delete(q.habits, t.kind)
		}
		q.losesAt = time.Now().Add(patience[habit].holds)
		q.setAlarm()
	}
}

func (q *Queue) leave(t *Ticket) {
	i := slices.Index(q.waiting, t)
	q.waiting = slices.Delete(q.waiting, i, i+1)
	if q.holder == nil {
		q.wakeFirst()
	}
	q.setAlarm()
}

func (q *Queue) wakeFirst() {
	if len(q.waiting) > 0 {
		select {
		case q.waiting[0].wake <- struct{}{}:
		default:
		}
	}
}

// setAlarm makes sure that the first in line is woken when a reservation may be taken.
func (q *Queue) setAlarm() {
	if len(q.waiting) > 0 && q.holder != nil && q.holder.kind != 0 {
		q.wakeFirstAt(q.losesAt)
	}
}

// wakeFirstAt wakes the first in line at the given time, or sooner.
func (q *Queue) wakeFirstAt(at time.Time) {
	if !q.alarmAt.IsZero() && !at.Before(q.alarmAt) {
		return
	}
	q.alarmAt = at
	if q.alarm != nil {
		q.alarm.Reset(time.Until(at))
		return
	}
	q.alarm = time.AfterFunc(time.Until(at), func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.alarmAt = time.Time{}
		q.wakeFirst()
		if time.Now().Before(q.losesAt) {
			q.setAlarm()
		}
	})
}
