package upkeep_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/owner"
	"github.com/ownerdb/ownerdb/upkeep"
)

var patiently = cleanup.CheckOptions{Wait: time.Minute, Drain: true}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Each opener leaves only when the next has come or has been held up, so the database is never free by chance.
func TestDrainGetsItsTurnAmongOverlappingOpeners(t *testing.T) {
	dir, _ := newDB(t)
	must(t, os.Chmod(dir, 0o755))
	db := filepath.Join(dir, "private", "a.db")
	must(t, os.Mkdir(filepath.Dir(db), 0o700))
	held, err := owner.Own(t.Context(), db, owner.Options{})
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	var openers sync.WaitGroup
	defer openers.Wait()
	defer stop()
	openers.Go(func() {
		for ctx.Err() == nil {
			next, err := owner.Own(ctx, db, owner.Options{Wait: -1})
			if held.Release(); err != nil {
				return
			}
			held = next
			time.Sleep(time.Millisecond)
		}
		held.Release()
	})
	_, err = upkeep.Fence(t.Context(), []string{dir}, upkeep.FenceOptions{Wait: 100 * time.Millisecond})
	if !errors.As(err, new(*cleanup.NotFreeError)) {
		t.Fatal("without a drain:", err)
	}
	guard, err := upkeep.Fence(t.Context(), []string{dir}, upkeep.FenceOptions{CheckOptions: patiently})
	must(t, err)
	guard.Release()
	open(t, db+"?_owner_wait=0")
}

func TestOnlyTheDrainedDatabasesOwnersAreAsked(t *testing.T) {
	dir, db := newDB(t)
	pool, neighbour := open(t, db), open(t, filepath.Join(dir, "b.db"))
	claim, err := owner.Own(t.Context(), db, owner.Options{})
	must(t, err)
	defer claim.Release()
	spared := neighbour.Asked()

	// Owners may refuse, and are asked again by the next drain.
	ctx, giveUp := context.WithCancel(t.Context())
	first := pool.Asked()
	go func() {
		<-first
		giveUp()
	}()
	if _, err := cleanup.Move(ctx, db, filepath.Join(dir, "c.db"), patiently); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	if closed(pool.Asked()) {
		t.Fatal("it is asked after the drain has ended")
	}

	go func() { <-pool.Asked(); pool.Close() }()
	go func() { <-claim.Asked(); claim.Release() }()
	options := cleanup.UninstallOptions{CheckOptions: patiently, Confirm: func(plan *cleanup.Report) bool {
		n, _ := plan.Total(cleanup.WouldRemove)
		return n == 1 && pool.Err() == nil
	}}
	_, err = cleanup.Uninstall(t.Context(), []string{db}, options)
	must(t, err)
	wantFiles(t, dir, "b.db b.db-owner")
	if closed(spared) {
		t.Error("the neighbour was asked")
	}
}
