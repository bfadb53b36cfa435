package ownerdb

import (
	"slices"
	"time"

	"github.com/ncruces/go-sqlite3"
)

// A WAL starts over only if a checkpoint has copied all of it, and no reader is
// using it, when the next write begins. A busy pool never leaves such a moment
// by chance, so the driver runs the automatic checkpoints and makes one.
const (
	// Checkpoints run beside the writers until the WAL has this many bytes. From then on the writers wait for them.
	// That wait is mostly for the disk, so it must not come too often.
	longWAL = 32_000_000

	// How long they wait for a reader of this process. For another process's they never do.
	readerPatience = 500 * time.Millisecond
)

// onCommit is the WAL hook.
func (c *conn) onCommit(engine *sqlite3.Conn, schema string, pages int) error {
	if schema == "main" {
		c.walPages = pages
	} else if pages >= c.set.checkpointEvery {
		_, _, _ = engine.WALCheckpoint(schema, sqlite3.CHECKPOINT_PASSIVE) // the commit stands either way
	}
	return nil
}

// checkpointIfDue follows a commit. A checkpoint that fails is tried again later.
func (c *conn) checkpointIfDue() {
	if c.walPages == 0 {
		return
	}
	p, pages, every := c.peers, int64(c.walPages), int64(c.set.checkpointEvery)
	c.walPages = 0
	if pages < p.checkpointedAt.Load() {
		p.checkpointedAt.Store(0) // the WAL has started over
	}
	lastAt, stuck := p.checkpointedAt.Load(), p.stuck.Load()
	due := pages >= lastAt+every
	if every <= 0 || !due && !stuck {
		return
	}
	if c.endKeptRead(); c.engine.TxnState("") != sqlite3.TXN_NONE {
		return
	}
	if due {
		p.checkpointedAt.Store(pages)
	}

	if !due || !c.walIsLong(pages, every) {
		c.releaseTurn()
		if p.checkpointing.TryLock() {
			defer p.checkpointing.Unlock()
			c.checkpoint()
		}
		return
	}
	p.checkpointing.Lock()
	defer p.checkpointing.Unlock()
	// First the readers that need the old pages end, then those that read the new ones from the WAL.
	if quiet := c.outlastReaders(); !c.checkpoint() || !quiet {
		return
	}
	c.outlastReaders()
	// Unless a slow reader or a large commit has made it long, it is about to grow as long again.
	if !stuck && pages < lastAt+2*every && c.main != nil {
		c.main.SpareWAL(walLimit, longWAL*5/4)
	}
}

// walIsLong applies longWAL, but within two to eight times the pages that the program has asked for between checkpoints.
func (c *conn) walIsLong(pages, every int64) bool {
	return pages >= 8*every || pages >= 2*every && pages*int64(c.pragmaNumber("page_size")) >= longWAL
}

// checkpoint reports whether it has copied the whole WAL.
func (c *conn) checkpoint() bool {
	pages, copied, err := c.engine.WALCheckpoint("main", sqlite3.CHECKPOINT_PASSIVE)
	// While it is stuck, to try again costs next to nothing.
	p := c.peers
	p.stuck.Store(err == nil && copied < pages && copied <= p.copied)
	p.copied = copied
	return err == nil && pages == copied
}

// outlastReaders waits until the peers have ended the reads that they are in, and reports whether they have.
// Each call begins an era, so a read from before the previous one has been waited for in vain already.
func (c *conn) outlastReaders() bool {
	era := c.peers.era.Add(1)
	others := c.peers.others(c)
	readingBefore := func(era int64) bool {
		return slices.ContainsFunc(others, func(other *conn) bool {
			since := other.readingSince.Load()
			return since != 0 && since < era
		})
	}
	c.endKeptReads()
	for deadline := time.Now().Add(readerPatience); readingBefore(era); time.Sleep(50 * time.Microsecond) {
		if readingBefore(era-1) || time.Now().After(deadline) || c.engine.GetInterrupt().Err() != nil {
			return false
		}
	}
	return true
}

func (c *conn) noteReading() {
	if c.readingSince.Load() == 0 {
		c.readingSince.Store(c.peers.era.Load())
	}
}

func (c *conn) noteNotReading() {
	if c.kept.open || c.readingSince.Load() == 0 {
		return
	}
	if c.engine.TxnState("") == sqlite3.TXN_NONE {
		c.readingSince.Store(0)
	}
}
