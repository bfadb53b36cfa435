package turn

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// take returns whether the ticket got the turn, and after how long on synctest's clock.
func take(t *Ticket, kind Kind, timeout time.Duration) (bool, time.Duration) {
	start := time.Now()
	got, _ := t.Take(kind, timeout, Ends{})
	return got, time.Since(start)
}

func expectTake(t *testing.T, ticket *Ticket, kind Kind, want bool, after time.Duration) {
	t.Helper()
	if got, took := take(ticket, kind, time.Minute); got != want || took != after {
		t.Fatalf("got %v after %v, want %v after %v", got, took, want, after)
	}
}

func TestAQueueThatMovesServesAllInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue
		var order []int
		for i := range 5 {
			go func() {
				ticket := q.Ticket()
				if got, _ := take(ticket, 0, 3*time.Second); got {
					order = append(order, i)
					time.Sleep(2 * time.Second)
					ticket.Release(true)
				}
			}()
			synctest.Wait()
		}
		time.Sleep(time.Minute)
		q.mu.Lock()
		defer q.mu.Unlock()
		if !slices.Equal(order, []int{0, 1, 2, 3, 4}) {
			t.Errorf("got %v", order)
		}
	})
}

func TestAReservationLastsAsItsKindHasEarned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue
		tx, writer := q.Ticket(), q.Ticket()
		holdsUp := func(kind Kind, want time.Duration) {
			t.Helper()
			expectTake(t, tx, kind, true, 0)
			expectTake(t, writer, 0, true, want)
			writer.Release(true)
		}
		holdsUp(1, 500*time.Millisecond)
		holdsUp(1, 0)

		expectTake(t, tx, 2, true, 0)
		tx.Upgrade(2)
		tx.Release(true)
		holdsUp(2, time.Second)
		tx.Upgrade(2)
		tx.Release(true)
		holdsUp(2, 5*time.Second)

		expectTake(t, tx, 2, true, 0)
		if got, took := take(writer, 0, time.Second); !got || took != time.Second {
			t.Errorf("a writer out of time got %v after %v", got, took)
		}
	})
}

func TestOnlyAKindThatHasWrittenWaitsForALongWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue
		tx, writer := q.Ticket(), q.Ticket()
		for range 2 {
			expectTake(t, writer, 0, true, 0)
			expectTake(t, tx, 1, false, 500*time.Millisecond)
			expectTake(t, tx, 1, false, 0)
			writer.Release(true)
			expectTake(t, tx, 1, true, 0)
			tx.Release(true)
		}
		expectTake(t, writer, 0, true, 0)
		tx.Upgrade(1)
		expectTake(t, tx, 1, false, time.Minute)
	})
}

func TestANewKindWaitsForAWriterThatIsAtWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue
		tx, writer := q.Ticket(), q.Ticket()
		write := func(statements int) {
			expectTake(t, writer, 0, true, 0)
			go func() {
				for range statements {
					writer.BeginWork()
					time.Sleep(1800 * time.Millisecond / time.Duration(statements))
					writer.EndWork()
				}
				writer.Release(true)
			}()
		}
		for _, statements := range []int{1, 100} {
			write(statements)
			expectTake(t, tx, Kind(statements), true, 1800*time.Millisecond)
			tx.Release(true)

			write(statements) // now the kind is known to read
			expectTake(t, tx, Kind(statements), false, 500*time.Millisecond)
			time.Sleep(time.Minute)
		}
	})
}

func TestEveryWriterBehindAReservationGetsItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue
		expectTake(t, q.Ticket(), 1, true, 0)
		for range 3 {
			go func() {
				ticket := q.Ticket()
				if got, stalled := ticket.Take(0, 400*time.Millisecond, Ends{}); !got || stalled != 0 {
					t.Errorf("a writer got %v, with %v of its time used", got, stalled)
				}
				time.Sleep(20 * time.Millisecond)
				ticket.Release(true)
			}()
		}
		time.Sleep(time.Minute)
	})
}

func TestAWriterThatNeverStopsSharesTheTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue
		var wg sync.WaitGroup
		for i := range 3 {
			wg.Go(func() {
				ticket := q.Ticket()
				// They stop at different times, each in the middle of a slice during which the others sleep.
				for range 1005 * (i + 1) {
					if got, took := take(ticket, 0, time.Hour); !got || took > 3*longestSlice {
						t.Errorf("got %v after %v", got, took)
					}
					time.Sleep(longestSlice / 100)
					ticket.Release(true)
				}
			})
		}
		wg.Wait()
	})
}

func TestWritersThatComeOnceWaitForNoSliceToEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue
		var wg sync.WaitGroup
		start := time.Now()
		for range 20 {
			wg.Go(func() {
				ticket := q.Ticket()
				take(ticket, 0, time.Hour)
				time.Sleep(10 * time.Microsecond)
				ticket.Release(true)
			})
		}
		if wg.Wait(); time.Since(start) != 200*time.Microsecond {
			t.Errorf("they took %v", time.Since(start))
		}
	})
}
