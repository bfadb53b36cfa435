package sidecar

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/osfile"
)

// A Member is one of the files that SQLite keeps for a database.
type Member uint8

// The members. All but DB are companions.
const (
	DB Member = iota
	WAL
	SHM
	Journal
	Members
)

// Name returns the member's name for a database.
func (m Member) Name(db string) string {
	return db + [...]string{"", "-wal", "-shm", "-journal"}[m]
}

// Aside returns the name that the member has for a moment while it is removed.
// It is no longer than the journal's, so it always fits.
func (m Member) Aside(db string) string {
	return db + [...]string{Suffix + "~0", Suffix + "~1", Suffix + "~2", Suffix + "~3"}[m]
}

// A Set is a set of a family's names.
type Set uint8

// Sets of names.
const (
	HasDB      Set = 1 << DB
	Companions Set = 1<<WAL | 1<<SHM | 1<<Journal
	HasSidecar Set = 1 << Members
	HasAside   Set = HasSidecar << 1
	Everything     = HasDB | Companions | HasSidecar | HasAside
)

// Has reports whether the set has the member.
func (s Set) Has(m Member) bool { return s&(1<<m) != 0 }

// Split returns the database that a name would belong to, and as what.
func Split(name string) (db string, as Set) {
	if dash := strings.LastIndexByte(name, '-'); dash > 0 {
		db, suffix := name[:dash], name[dash:]
		if suffix == Suffix {
			return db, HasSidecar
		}
		for m := range Members {
			switch suffix {
			case m.Name(""):
				return db, 1 << m
			case m.Aside(""):
				return db, HasAside
			}
		}
	}
	return name, HasDB
}

// A File is a member as it was found. Only a regular file exists as a member.
type File struct {
	osfile.Info
	Exists bool
}

// Identity returns the file's identity, zero if it does not exist.
func (f File) Identity() Identity { return Identity{f.Ino, f.Birth} }

// Print returns the file's print, zero if it does not exist.
func (f File) Print() Print { return Print{f.Identity(), f.Modified} }

// StatFile describes one name.
func StatFile(dir *osfile.Dir, name string) (File, error) {
	info, err := dir.Stat(name)
	if err == nil && info.Mode.IsRegular() {
		return File{info, true}, nil
	}
	if errors.Is(err, fs.ErrNotExist) || nameTooLong(err) {
		err = nil
	}
	return File{}, err
}

// A Family is a database and its companions.
type Family [Members]File

// StatFamily describes the members in which, under the names that name gives: [Member.Name] or [Member.Aside].
func StatFamily(dir *osfile.Dir, db string, which Set, name func(Member, string) string) (f Family, err error) {
	for m := range Members {
		if which.Has(m) {
			if f[m], err = StatFile(dir, name(m, db)); err != nil {
				break
			}
		}
	}
	return f, err
}

// Present returns the members that exist.
func (f *Family) Present() (s Set) {
	for m := range Members {
		if f[m].Exists {
			s |= 1 << m
		}
	}
	return s
}

// Size returns the bytes of all members.
func (f *Family) Size() int64 { return f[DB].Size + f[WAL].Size + f[SHM].Size + f[Journal].Size }

// Touched returns the latest modification of the database, its WAL or its journal.
func (f *Family) Touched() int64 { return max(f[DB].Modified, f[WAL].Modified, f[Journal].Modified) }

// Written is Touched without empty companions, which a mere reader creates.
func (f *Family) Written() int64 {
	latest := f[DB].Modified
	for _, m := range []Member{WAL, Journal} {
		if f[m].Size > 0 {
			latest = max(latest, f[m].Modified)
		}
	}
	return latest
}

// Effective returns the lifetime that holds for the family as it is now. One that expires belongs to one
// file, and "ephemeral" lapses when that is written after its last owner has gone.
func (h *Header) Effective(f *Family) lifetime.Lifetime {
	replaced := h.File != f[DB].Identity()
	adopted := h.Lifetime.Kind == lifetime.Ephemeral && !h.Owned && f.Written() > h.Written
	if h.Lifetime.Expires() && (replaced || adopted) {
		return lifetime.Lifetime{}
	}
	return h.Lifetime
}

// Condemns reports whether a removal is marked, and every existing member in which is as the mark recorded it.
// A file that has changed since has been used, and is not the removal's to take.
func (h *Header) Condemns(f *Family, which Set) bool {
	for m := range Members {
		if which.Has(m) && f[m].Exists && f[m].Print() != h.Doomed[m] {
			return false
		}
	}
	return h.Removing
}

// Leftovers reports whether f's companions belong to a database that a removal has already taken away.
// Another database of that name must not replay them.
func (h *Header) Leftovers(f *Family) bool {
	return f.Present()&Companions != 0 && h.Condemns(f, Companions) && (!f[DB].Exists || !h.Condemns(f, HasDB))
}

// A Head is the first bytes of a file.
type Head [16]byte

// IsSQLite reports whether it is SQLite's header.
func (h *Head) IsSQLite() bool { return string(h[:]) == "SQLite format 3\x00" }

// RemoveCompanions removes the companions in f, and takes them out of f.
func RemoveCompanions(dir *osfile.Dir, db string, f *Family) error {
	for m := WAL; m < Members; m++ {
		if f[m].Exists {
			if err := dir.Remove(m.Name(db)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			f[m] = File{}
		}
	}
	return nil
}

// LockedDB reports whether a database shows one of SQLite's own locks or, unless [Exclude] has passed, a pin.
func LockedDB(db *osfile.File, excluded bool) (bool, error) {
	if locked, err := db.Blocked(sqliteBytes, osfile.Exclusive); locked || err != nil || excluded {
		return locked, err
	}
	return db.Blocked(pinByte, osfile.Exclusive)
}
