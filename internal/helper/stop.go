package helper

import (
	"fmt"
	"os"
	"time"

	"github.com/ownerdb/ownerdb/internal/proc"
	"github.com/ownerdb/ownerdb/internal/sidecar"
	"github.com/ownerdb/ownerdb/internal/supervise"
	"github.com/ownerdb/ownerdb/internal/text"
)

// watchParent arranges a call of gone when the parent that the client started with has ended,
// or a process above it that only launched it.
func (s *server) watchParent(parent int, gone func()) {
	if parent == 0 { // it is outside this pid namespace, and cannot be watched
		return
	}
	client := proc.ClientOf(s.client.PID)
	if client.Start != 0 && client.Parent.PID != parent { // it has been handed to another already
		gone()
	}
	for _, launcher := range client.Launchers() {
		go func() {
			launcher.Wait()
			gone()
		}()
	}
}

// stop starts to end the client and its descendants.
func (s *server) stop(why error) {
	go s.stopOnce.Do(func() {
		// Gone is asked after the handle is taken, so that the handle is known to be the client's.
		client, err := os.FindProcess(s.client.PID)
		if err != nil || s.client.Gone() {
			return
		}
		s.markOrphaned()
		said := make(chan struct{})
		go func() {
			fmt.Fprintf(os.Stderr, "ownerdb: stopping %s (pid %d): %v\n", text.Escape(s.name), s.client.PID, why)
			close(said)
		}()
		select {
		case <-said:
		case <-time.After(time.Second): // the pipe is full, and nobody reads it
		}
		if s.client.PID == 1 { // the kernel drops a KILL that a container's first process gets from inside
			time.AfterFunc(supervise.Grace, func() { s.send(message{Event: "exit"}) })
		}
		supervise.Stop(client, s.client, s.client.Gone)
	})
}

// markOrphaned shows in every stamp that the client is on its way out, so that its successor waits for it.
func (s *server) markOrphaned() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.claims {
		go func() {
			if <-e.settled; e.claim != nil {
				e.claim.Update(func(stamp *sidecar.Stamp) { stamp.Ready, stamp.ReadyBy = false, stamp.Opened })
			}
		}()
	}
}
