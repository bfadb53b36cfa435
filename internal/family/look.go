package family

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/ownerdb/ownerdb/internal/inuse"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// A Place is a name that may be a database's.
type Place struct {
	Dir    *osfile.Dir
	Device uint64 // of Dir
	Name   string
	Seen   Set  // the family's names that are worth looking for
	Named  bool // the caller gave this very path
}

// A Family is what was found at a place.
type Family struct {
	Place
	Sidecar sidecar.View
	Files   Files // without those that only have a member's name
	Asides  Files // what a removal has renamed and not yet unlinked
	// Class is that of the database file. Without one it is Unknown if there are other signs of a database.
	Class Class
	// Strangers are the names of members that turned out to be something else, perhaps databases of their own.
	Strangers []string
	// Answer says whether anyone has any of the files open. It is NotAsked until Ask.
	Answer inuse.Answer
	// Lent says that a fence holds it for a command, without a lock. See [Locked.Lend].
	Lent bool
	// Err is what went wrong while looking.
	Err error

	prober  *inuse.Prober
	starts  [Members]Start
	answers [Members]inuse.Answer
	hasTurn bool
}

// Look finds out what is at a place, and writes nothing. It opens only the files that it must read to do so.
func (f *Family) Look(ctx context.Context, prober *inuse.Prober, place Place) {
	*f = Family{Place: place, Lent: place.isLent(), prober: prober}
	defer f.endTurn()
	if place.Seen&HasSidecar != 0 {
		f.Sidecar, f.Err = sidecar.Test(ctx, place.Dir, place.Name)
	}
	f.fail(f.stat(place.Seen))
	for m := range Members {
		// A database that is held is in use whatever it starts with, and the shm file beside it is its own.
		spare := f.Sidecar.Held && (m == DB || m == SHM)
		// Without a database, only what they start with shows that companions are real.
		if f.Files[m].Exists && !spare && (f.clues(m).NeedsStart() || !f.Files[DB].Exists) {
			f.probe(ctx, m, true)
		}
	}
	f.classify()
	if f.Sidecar.Held {
		f.Answer = inuse.Answer{State: inuse.InUse}
	}
	if f.Lent {
		f.Answer = inuse.Answer{State: inuse.InUse, Settled: true}
	}
}

// Ask finds out whether anyone has one of the family's files open.
func (f *Family) Ask(ctx context.Context) {
	if f.Answer.State != inuse.NotAsked {
		return
	}
	defer f.endTurn()
	f.Answer.State = inuse.Free
	for m := range Members {
		if f.Files[m].Exists && f.answers[m].State == inuse.NotAsked && f.Answer.State != inuse.InUse {
			f.probe(ctx, m, false)
		}
		f.Answer = f.Answer.And(f.answers[m])
	}
	if f.Asides[DB].Exists {
		f.Answer = f.Answer.And(f.askAside(ctx))
	}
	if !f.Files[DB].Exists { // it may have gone just now
		strangers := f.Strangers // their files are out of the family already, so they would not be found again
		f.classify()
		f.Strangers = strangers
	}
}

func (f *Family) fail(err error) {
	if f.Err == nil {
		f.Err = err
	}
}

// stat describes the files. It comes after the sidecar has been read, so that no change since then is missed.
func (f *Family) stat(which Set) (err error) {
	if f.Sidecar.Header.Marked() {
		which = Everything
	}
	if f.Files, err = Stat(f.Dir, f.Name, which|HasDB, Member.Name); err != nil {
		return err
	}
	if f.Sidecar.Header.Removing || f.Seen&HasAside != 0 {
		f.Asides, err = Stat(f.Dir, f.Name, Everything, Member.Aside)
	}
	return err
}

func (f *Family) clues(m Member) Clues {
	c := Clues{Name: m.Name(f.Name), Size: f.Files[m].Size, Start: f.starts[m]}
	if c.Size == 0 {
		c.Start = Empty
	}
	if m != DB {
		c.ExpectPlain = f.starts[DB] == Header || !f.Files[DB].Exists && !f.hasSidecar()
		return c
	}
	h := &f.Sidecar.Header
	c.Named, c.Claimed = f.Named, h.Managed && h.File == f.Files[DB].Identity()
	c.HasSidecar, c.HasCompanions = f.hasSidecar(), f.Files.Present()&Companions != 0
	return c
}

func (f *Family) hasSidecar() bool { return f.Sidecar.Held || f.Sidecar.Content > sidecar.Blank }

// classify takes the strangers out of the family, and classifies what is left.
func (f *Family) classify() {
	f.Strangers = nil
	if f.Sidecar.Content == sidecar.Foreign {
		f.Strangers = append(f.Strangers, f.Name+sidecar.Suffix)
	}
	for m := WAL; m < Members; m++ {
		if !f.Files[m].Exists {
			continue
		}
		c := f.clues(m)
		if !f.Sidecar.Held {
			own, err := StatFile(f.Dir, c.Name+sidecar.Suffix)
			f.fail(err)
			c.HasSidecar = own.Exists
		}
		if Classify(c) != Companion {
			f.Files[m], f.answers[m] = File{}, inuse.Answer{}
			f.Strangers = append(f.Strangers, c.Name)
		}
	}
	f.Class = Foreign
	if f.Files[DB].Exists {
		f.Class = Classify(f.clues(DB))
	} else if f.Files.Present() != 0 && (f.Named || usualName(f.Name) || f.starts[WAL] == CompanionHeader) {
		f.Class = Unknown
	}
	if f.Class == Foreign || f.Class == Companion {
		f.Class = Foreign
		if f.hasSidecar() || f.Asides.Present() != 0 || f.Err != nil {
			f.Class = Unknown
		}
	}
}

// probe opens a member to ask whether anyone else has it open, and with read also to see what it starts with.
func (f *Family) probe(ctx context.Context, m Member, read bool) {
	f.takeTurn(ctx)
	h, err := f.prober.Open(f.Dir, m.Name(f.Name), f.Files[m].Info, osfile.Read)
	if err == nil && read {
		if f.starts[m], err = ReadStart(h); err != nil {
			h.Close()
		} else if Classify(f.clues(m)) == Foreign {
			h.CloseForeign()
			return
		}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		f.Files[m] = File{}
	case errors.Is(err, osfile.ErrBusy):
		f.answers[m] = inuse.Failed(err)
		if m == DB { // another program's lease keeps it from being read, so it may be a database
			f.starts[m] = Noise
		}
	case err != nil:
		f.answers[m] = inuse.Failed(err)
		if read {
			f.fail(err)
		}
	default:
		f.answers[m] = h.Ask()
		h.Close()
	}
}

// askAside asks about a database that a removal has renamed.
func (f *Family) askAside(ctx context.Context) inuse.Answer {
	f.takeTurn(ctx)
	h, err := f.prober.Open(f.Dir, DB.Aside(f.Name), f.Asides[DB].Info, osfile.Read)
	if errors.Is(err, fs.ErrNotExist) {
		return inuse.Answer{State: inuse.Free}
	}
	if err != nil {
		return inuse.Failed(err)
	}
	defer h.Close()
	return h.Ask()
}

func (f *Family) takeTurn(ctx context.Context) {
	if !f.hasTurn {
		inuse.TakeTurn(ctx, f.Dir, f.Name)
		f.hasTurn = true
	}
}

func (f *Family) endTurn() {
	if f.hasTurn {
		inuse.EndTurn(f.Dir, f.Name)
		f.hasTurn = false
	}
}

// Doubt returns why the family cannot be known to be free, whatever its files show, or nil.
func (f *Family) Doubt() error {
	switch {
	case f.Err != nil:
		return f.Err
	case f.Sidecar.Content == sidecar.Newer:
		return errors.New("its sidecar has a newer format; use a newer ownerdb")
	case f.prober.TrustsLocks():
		return nil
	case f.Sidecar.Elsewhere != nil:
		s := f.Sidecar.Elsewhere
		return inuse.Doubt(fmt.Sprintf("%q on %q opened it over a shared mount and has not closed it", s.Label, s.Host))
	}
	device, name := f.Device, ""
	if f.Files[DB].Exists { // it may be a mount of its own
		device, name = f.Files[DB].Dev, f.Name
	}
	mount, err := f.prober.Mount(device, f.Dir, name)
	if err == nil && mount.Shared != "" {
		// macOS has them only where it keeps the locks itself: see VNOP_ADVLOCK in xnu's bsd/vfs/kpi_vfs.c.
		if _, err := f.Dir.Raised(sidecar.Bar(f.Name)); errors.Is(err, errors.ErrUnsupported) {
			return fmt.Errorf("it is on %s, which lacks the locks that ownerdb needs; manage it from the machine that stores it", mount.Shared)
		}
		return inuse.Doubt("it is on " + mount.Shared + ", where locks taken on another machine or mount may not show")
	}
	return err
}

// Header returns the sidecar's header as it holds now.
func (f *Family) Header() sidecar.Header {
	h := f.Sidecar.Header
	if !f.Sidecar.Held {
		h = OwnersDied(h, &f.Files)
	}
	return Current(h, &f.Files)
}

// Size returns the bytes of all its files.
func (f *Family) Size() int64 { return f.Files.Size() + f.Asides.Size() + f.Sidecar.Size }

// Pending reports whether a locked family has a WAL or journal that its database file needs in order to be whole.
func (f *Family) Pending() bool {
	return f.Files[WAL].Size > 0 || f.Files[Journal].Size > 0 && f.starts[Journal] != Zeros
}

// Openable returns why SQLite must not be let at a locked family, or nil.
func (f *Family) Openable() error {
	stranger := slices.IndexFunc(f.Strangers, func(name string) bool { return name != f.Name+sidecar.Suffix })
	switch {
	case !f.Files[DB].Exists:
		return errors.New("the database file is not there")
	case f.starts[DB] != Header:
		return errors.New("it is encrypted or unfinished")
	case stranger >= 0:
		return fmt.Errorf("SQLite would take %s for one of its files, and delete it", f.Strangers[stranger])
	}
	return nil
}

// HasNoise reports whether a locked database starts with what only an encrypted file does.
func (f *Family) HasNoise() bool { return f.starts[DB] == Noise }

// LooksEncrypted reports whether the database file has no header, and all other signs of an encrypted
// or a still empty database.
func (f *Family) LooksEncrypted() bool {
	c := f.clues(DB)
	c.Claimed = true
	return f.Class == Unknown && c.Start != Unread && Classify(c) == Database && (usualName(f.Name) || c.HasCompanions)
}
