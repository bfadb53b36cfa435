// Package family knows the files that make up one database: what they are called, which of them really belong,
// when they were last used, and how they are removed together.
//
// Cleanup goes through it in this order: [Family.Look] at a name, [Lock] the family and look again, then [Remove] it.
// [Classify] is the only judge of what a file is, and Remove the only way that a database goes. [Locked.Move]
// ends in it too. A file that is written for a family is a [Draft] until it is whole.
package family

import (
	"strings"

	"github.com/ownerdb/ownerdb/internal/sidecar"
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

var (
	suffixes      = [Members]string{"", "-wal", "-shm", "-journal"}
	asideSuffixes = [Members]string{sidecar.Suffix + "~0", sidecar.Suffix + "~1", sidecar.Suffix + "~2", sidecar.Suffix + "~3"}
)

// Name returns the member's name for a database.
func (m Member) Name(db string) string { return db + suffixes[m] }

// Aside returns the name that the member has for a moment while it is removed.
// It is no longer than the journal's, so it always fits.
func (m Member) Aside(db string) string { return db + asideSuffixes[m] }

// spareSuffix makes the name of a second link to a file that is aside. It is there only while the kernel is asked.
const spareSuffix = sidecar.Suffix + "~4"

const longestSuffix = max(len(spareSuffix), len("-journal"))

// Suffixes returns what is added to a database's name to make the names of all its files.
func Suffixes() []string {
	suffixes := []string{sidecar.Suffix}
	for m := range Members {
		suffixes = append(suffixes, m.Name(""), m.Aside(""))
	}
	return suffixes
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
	tail := max(1, len(name)-longestSuffix) // a database's name is not empty
	if dash := tail + strings.LastIndexByte(name[min(tail, len(name)):], '-'); dash >= tail {
		db, suffix := name[:dash], name[dash:]
		if suffix == sidecar.Suffix {
			return db, HasSidecar
		}
		for m := range Members {
			switch suffix {
			case suffixes[m]:
				return db, 1 << m
			case asideSuffixes[m], spareSuffix:
				return db, HasAside
			}
		}
	}
	return name, HasDB
}
