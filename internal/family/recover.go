package family

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/ownerdb/ownerdb/internal/inuse"
	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// Before a database is taken from its name, the sidecar records its files. Whoever comes next can then tell
// what is left of the old database from a new one, even if the process that did it was killed.
// A removal does that with its mark, and a fence that lets its caller replace the files with a watch.
// A move marks both names, and its mark never condemns a database: only companions that have none beside them.

func withFingerprints(h sidecar.Header, f *Files) sidecar.Header {
	for m := range Members {
		h.Fingerprints[m] = f[m].Fingerprint()
	}
	h.FingerprintChanged = f[DB].Changed
	return h
}

func withoutMark(h sidecar.Header) sidecar.Header {
	h.Removing, h.Watching, h.Moving = false, false, false
	return withFingerprints(h, new(Files))
}

// mark records that these very files are being removed.
func (l *Locked) mark() {
	h := withFingerprints(l.Sidecar.Header, &l.Files)
	h.Removing, h.Watching, h.Moving = true, false, false
	if content := l.Sidecar.Content; content == sidecar.Blank || content == sidecar.Damaged {
		// Should the removal fail, the lifetime that was lost may have been this one.
		h.Managed, h.Lifetime = true, lifetime.Lifetime{Kind: lifetime.Keep}
	}
	l.record(h)
}

// Watch is for a family whose database file the caller may now replace. If that happens, its WAL or journal
// must not be replayed into the new file, so [Locked.CheckWatch] or else the next claim or lock moves it away.
func (l *Locked) Watch() {
	h, readable := l.Sidecar.Header, l.Sidecar.Content == sidecar.Valid || l.Sidecar.Content == sidecar.Absent
	switch {
	case h.Removing || !readable:
	case h.Watching && !l.Files[DB].Exists: // an earlier watch still knows the database that belongs here
	case l.Pending():
		l.record(Watched(h, &l.Files))
	case h.Watching:
		l.record(withoutMark(h))
	}
}

// Watched returns the header with a watch on these files.
func Watched(h sidecar.Header, f *Files) sidecar.Header {
	h.Watching = true
	return withFingerprints(h, f)
}

// CheckWatch deals with what has happened since Watch. The watch goes on if the files are as they were.
func (l *Locked) CheckWatch() error {
	left := l.fence.Header
	if !l.fence.Reread() {
		return nil
	}
	if l.fence.Header != left {
		l.record(afterCopy(left, l.fence.Header))
	}
	if !l.Sidecar.Header.Watching {
		return nil
	}
	if err := l.stat(Everything); err != nil {
		return err
	}
	l.starts = [Members]Start{}
	l.classify()
	if !Stale(&l.Sidecar.Header, &l.Files) {
		return nil
	}
	return l.recoverCompanions()
}

// afterCopy returns the header for a sidecar over which a fenced command has copied another, such as a backup's.
// That may speak of an owner who was open when the backup was taken, and of a lifetime that has grown since.
func afterCopy(before, copied sidecar.Header) sidecar.Header {
	if before.Managed && !copied.Lifetime.Outlasts(before.Lifetime) {
		return before
	}
	// No file has this ctime, so the database counts as changed since its last owner.
	copied.Owned, copied.Changed = false, 1
	return withoutMark(copied)
}

// EndWatch is CheckWatch for a caller that is done with the files.
func (l *Locked) EndWatch() error {
	if err := l.CheckWatch(); err != nil || !l.Sidecar.Header.Watching || !l.fence.Reread() {
		return err
	}
	return l.recoverCompanions()
}

// asRecorded reports whether every existing member in which is as the header recorded it.
// A file that has changed since has been used.
func asRecorded(h *sidecar.Header, f *Files, which Set) bool {
	for m := range Members {
		if which.Has(m) && f[m].Exists && f[m].Fingerprint() != h.Fingerprints[m] {
			return false
		}
	}
	return true
}

// marked reports whether the database, still under its own name, is the one that a removal was about to take.
func marked(h *sidecar.Header, f *Files) bool {
	if h.Moving {
		return !f[DB].Exists && asRecorded(h, f, Companions)
	}
	return h.Removing && asRecorded(h, f, Everything) && (!f[DB].Exists || f[DB].Changed == h.FingerprintChanged)
}

// Stale reports whether the companions are those of a database that no longer has the name.
// Another database of that name must not replay them.
func Stale(h *sidecar.Header, f *Files) bool {
	if f.Present()&Companions == 0 {
		return false
	}
	if h.Moving { // an opener has just created the database, if there is one
		return f[DB].Size == 0 && asRecorded(h, f, Companions)
	}
	replaced := f[DB].Exists && !asRecorded(h, f, HasDB)
	if h.Fingerprints[DB] == (sidecar.Fingerprint{}) && h.File == f[DB].Identity() { // it was away, and has come back
		replaced = false
	}
	// A reader changes the shm file, and leaves the WAL as it is.
	return h.Removing && asRecorded(h, f, Companions) && (replaced || !f[DB].Exists) ||
		h.Watching && asRecorded(h, f, 1<<WAL|1<<Journal) && replaced && f.logged()
}

// Recover clears stale companions away, takes them out of f, and returns the header without a mark or watch
// that is no longer needed. A database that is still in place is wanted after all.
// The caller holds the sidecar, and has not let SQLite read the database yet.
func Recover(dir *osfile.Dir, db string, h sidecar.Header, f *Files) (sidecar.Header, error) {
	if !h.Marked() {
		return h, nil
	}
	if Stale(&h, f) {
		if err := clearCompanions(dir, db, f, h.Watching); err != nil {
			return h, err
		}
	}
	if h.Watching && !f[DB].Exists && f.logged() && h.Fingerprints[DB] != (sidecar.Fingerprint{}) { // the database may come back, or another
		return h, nil
	}
	asides, err := Stat(dir, db, Everything, Member.Aside)
	if asides.Present() != 0 && h.Removing { // gc needs the mark to know them
		return h, err
	}
	if h.Moving && f[DB].Exists && h.File == f[DB].Identity() && h.File != h.Fingerprints[DB].Identity {
		h.Moving = false // a copy keeps the prints, by which the next move knows it
		return h, err
	}
	return withoutMark(h), err
}

// clearCompanions unlinks them. With keep it only renames a WAL or journal, since the database that it belongs to
// may live on under another name. So it does with a file that macOS shows to be open.
func clearCompanions(dir *osfile.Dir, db string, f *Files, keep bool) error {
	for m := WAL; m < Members; m++ {
		if !f[m].Exists {
			continue
		}
		var err error
		name, wanted := m.Name(db), keep && m != SHM && f[m].Size > 0
		if !wanted {
			err = removeUnopened(dir, name)
		}
		if wanted || errors.Is(err, osfile.ErrBusy) {
			err = KeepStale(dir, name)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		f[m] = File{}
	}
	return nil
}

// KeepStale renames a companion whose database no longer has the name to NAME.stale-TIME, where SQLite neither
// plays it into another database nor deletes it.
func KeepStale(dir *osfile.Dir, name string) error {
	for at := time.Now().UTC(); ; at = at.Add(time.Millisecond) {
		stale := name + ".stale-" + at.Format("20060102T150405.000")
		if _, err := dir.Stat(stale); err != nil {
			return dir.Rename(name, stale)
		}
	}
}

// recoverCompanions is [Recover] under a lock, except that a removal which nothing has overtaken stays marked.
func (l *Locked) recoverCompanions() error {
	h := l.Sidecar.Header
	if !h.Watching && (!h.Marked() || l.Asides.Present() != 0 || marked(&h, &l.Files)) {
		return nil
	}
	for m := WAL; m < Members && osfile.MacOS; m++ {
		l.close(m)
	}
	l.MovedStale = l.MovedStale || h.Watching && Stale(&h, &l.Files)
	h, err := Recover(l.Dir, l.Name, h, &l.Files)
	if err == nil {
		l.record(h)
	}
	for m := WAL; m < Members; m++ {
		if !l.Files[m].Exists {
			l.close(m)
		}
	}
	return err
}

// recoverAsides deals with the files that a removal renamed before it died. They go if nobody has used them
// since. Otherwise they get their names back, if those are free.
func (l *Locked) recoverAsides(ctx context.Context) inuse.Answer {
	if l.Asides[DB].Exists {
		if answer := l.askAside(ctx); answer.State != inuse.Free {
			return answer
		}
	}
	l.renamed = l.Asides.Present()
	var err error
	if l.asidesAreMarked() {
		err = l.unlinkAsides()
	} else if !l.Files[DB].Exists {
		err = l.putBack()
	}
	l.renamed = 0
	if err = errors.Join(err, l.stat(Everything)); err != nil {
		return inuse.Failed(err)
	}
	return inuse.Answer{State: inuse.Free}
}

// asidesAreMarked reports whether the aside files are just those of the marked removal.
func (f *Family) asidesAreMarked() bool {
	h := &f.Sidecar.Header
	return (h.Removing || h.Moving) && asRecorded(h, &f.Asides, Everything) && (f.Files[DB].Exists || asRecorded(h, &f.Files, Companions))
}

// HalfRemoved reports whether everything that is there belongs to a removal that was cut short.
func (f *Family) HalfRemoved() bool {
	return marked(&f.Sidecar.Header, &f.Files) && f.asidesAreMarked()
}

// UsedAside reports whether there are aside files that someone has used since they were renamed.
func (f *Family) UsedAside() bool { return f.Asides.Present() != 0 && !f.asidesAreMarked() }

// NeedsRecovery reports whether [Lock] has something to finish: an idle clock to start, a mark or a watch.
func (f *Family) NeedsRecovery() bool {
	if osfile.MacOS && f.Seen&HasAside != 0 && Exists(f.Dir.Join(f.Name+spareSuffix)) {
		return true
	}
	h := f.Header()
	return h.Open || h.Marked() || f.Asides.Present() != 0
}
