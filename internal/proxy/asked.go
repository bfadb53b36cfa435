package proxy

import (
	"time"

	"github.com/ownerdb/ownerdb/internal/claim"
)

// OnAsked calls tell once for each drain that waits for the database, until the claim ends. Only the first call counts.
func (c *Claim) OnAsked(tell func()) {
	c.with(func(*claim.Claim) {
		if c.ended == nil {
			c.ended = make(chan struct{})
			go listen(c.path, c.ended, tell)
		}
	})
}

func listen(path string, ended <-chan struct{}, tell func()) {
	var listener claim.Listener
	defer listener.Stop()
	var told <-chan struct{} // the listener keeps returning it while that drain lasts
	for {
		asked := listener.Asked(path)
		var again <-chan time.Time
		if asked == told {
			asked, again = nil, time.After(claim.PollPause)
		}
		select {
		case <-ended:
			return
		case <-again:
		case <-asked:
			told = asked
			tell()
		}
	}
}
