package family

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// A Class says what a file is.
type Class uint8

// The classes.
const (
	Foreign   Class = iota // someone else's: never listed, never touched
	Unknown                // it may be a database, so it counts when it is open, but gc never removes it
	Companion              // the WAL, shm file or journal of the database whose name it extends
	Database
)

// sector is the smallest page. A database is a whole number of pages.
const sector = 512

// A Start says what a file starts with.
type Start uint8

// The starts.
const (
	Unread Start = iota
	Empty
	Header          // SQLite's
	CompanionHeader // of a WAL, shm file or journal
	Zeros           // as in a journal that is not yet or no longer needed
	Noise           // as in an encrypted file
	Other
)

var companionHeaders = []string{
	"\xd9\xd5\x05\xf9\x20\xa1\x63\xd7",     // journal
	"\x37\x7f\x06\x82", "\x37\x7f\x06\x83", // WAL, for either byte order
	"\x18\xe2\x2d\x00", "\x00\x2d\xe2\x18", // shm file, likewise
}

var sectors = sync.Pool{New: func() any { return new([sector]byte) }}

// ReadStart reads the first bytes of a file.
func ReadStart(file interface {
	ReadAt([]byte, int64) (int, error)
}) (Start, error) {
	buf := sectors.Get().(*[sector]byte)
	defer sectors.Put(buf)
	b := buf[:]
	n, err := file.ReadAt(b, 0)
	if err != nil {
		return Unread, err
	}
	// See https://sqlite.org/fileformat.html, sections 1.3, 3 and 4.1, and https://sqlite.org/walformat.html.
	switch b = b[:n]; {
	case n == 0:
		return Empty, nil
	case bytes.HasPrefix(b, []byte("SQLite format 3\x00")):
		return Header, nil
	case slices.ContainsFunc(companionHeaders, func(magic string) bool { return bytes.HasPrefix(b, []byte(magic)) }):
		return CompanionHeader, nil
	case bytes.HasPrefix(b, make([]byte, min(n, 8))):
		return Zeros, nil
	}
	// 512 random bytes have 221 different values, give or take 5. Text and programs have far fewer.
	const enough = 180
	slices.Sort(b)
	if len(slices.Compact(b)) >= enough {
		return Noise, nil
	}
	return Other, nil
}

// Clues are all that is known of a file.
type Clues struct {
	Name  string
	Size  int64
	Start Start

	Named         bool // the caller gave this very path
	Claimed       bool // an owner has claimed this very file as its database
	HasSidecar    bool
	HasCompanions bool
	// ExpectPlain says that there is no encrypted database whose companion it could be.
	ExpectPlain bool
}

// Classify says what a file is. Its start may be Unread only if [Clues.NeedsStart] is false.
func Classify(c Clues) Class {
	if IsDraft(c.Name) {
		return Foreign
	}
	paged := c.Size%sector == 0
	encrypted := c.Start == Noise && paged
	// During a database's first transaction, later pages can reach the file before the first.
	unfinished := c.Start == Empty || c.Start == Zeros && paged && c.HasCompanions
	if c.Start == Header || c.Claimed && (c.Start == Unread || encrypted || unfinished) {
		return Database
	}
	_, as := Split(c.Name)
	// A "travel-journal" may be someone's diary, and only an encrypted database has encrypted companions.
	stranger := c.HasSidecar || c.Start == Other || c.Start == Noise && c.ExpectPlain
	switch {
	case as&Companions != 0 && !stranger:
		return Companion
	case encrypted || c.suggestDatabase():
		return Unknown
	}
	return Foreign
}

// NeedsStart reports whether the file must be read in order to list it rightly. Most files need not be.
// Before a removal every file is read.
func (c Clues) NeedsStart() bool {
	paged := c.Size%sector == 0
	if c.Size == 0 || c.Claimed {
		return !paged
	}
	if _, as := Split(c.Name); as&Companions != 0 {
		return paged || as.Has(Journal)
	}
	return paged || c.suggestDatabase()
}

// suggestDatabase reports whether the file's name or its neighbours are those of a database.
func (c Clues) suggestDatabase() bool {
	return c.Named || c.HasSidecar || c.HasCompanions || usualName(c.Name)
}

func usualName(name string) bool {
	usual := []string{".db", ".sqlite", ".sqlite3", ".db3", ".s3db", ".sl3", ".sqlitedb"}
	return slices.Contains(usual, strings.ToLower(filepath.Ext(name)))
}
