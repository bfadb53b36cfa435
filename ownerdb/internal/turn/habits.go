package turn

import "time"

// A Kind stands for the transactions that begin with one query. Zero is none:
// whoever asks with it is about to write.
type Kind uint64

// A habit is what transactions of a kind have been seen to do. A later one in this list overrides an earlier one.
type habit uint8

const (
	unknown    habit = iota
	hasRead          // one has ended without writing
	gaveUp           // one has waited in vain, perhaps for its own goroutine, and none has had the turn since
	onlyReads        // one has lost its reservation
	writes           // one has written
	writesLate       // one has written after losing its reservation
)

const forever = time.Duration(1<<63 - 1)

// patience says, for each habit, how long a transaction waits in a queue that
// does not move, and how long its reservation holds others up. The wait of
// an unknown kind counts only while no writer is at work.
var patience = [...]struct{ waits, holds time.Duration }{
	unknown:    {500 * time.Millisecond, 500 * time.Millisecond},
	hasRead:    {500 * time.Millisecond, 500 * time.Millisecond},
	gaveUp:     {0, 500 * time.Millisecond},
	onlyReads:  {0, 0},
	writes:     {forever, time.Second},
	writesLate: {forever, 5 * time.Second},
}

const maxKinds = 4096

type habits map[Kind]habit

func (all *habits) learn(kind Kind, h habit) {
	if kind == 0 || (*all)[kind] >= h {
		return
	}
	if *all == nil || len(*all) >= maxKinds {
		*all = habits{}
	}
	(*all)[kind] = h
}
