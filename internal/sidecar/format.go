package sidecar

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/proc"
)

const (
	// Suffix makes a database's name into its sidecar's.
	Suffix = "-owner"
	// Version is the newest format that this package reads, and the one it writes.
	Version = 1
	// MaxLabel is the length of the longest label, in bytes.
	MaxLabel = 128

	magic = "ownerdb\x00"
	// The file is a header and then records, a sector each. Record 0 is the fence's stamp; the rest are slots.
	sector  = 512
	records = 4096
	maxSize = (1 + records) * sector
)

func recordOffset(i int) int64 { return int64(1+i) * sector }

// SizeWith returns the size of a sidecar with that many slots.
func SizeWith(slots int) int64 { return recordOffset(slots + 1) }

// Content classifies what stands at a sidecar's name.
type Content uint8

// The kinds of content.
const (
	Absent  Content = iota
	Foreign         // not ours: never followed, written or removed
	Blank           // empty or zeroed, as a crash leaves it
	Damaged         // the magic, but no readable header
	Newer           // a later format
	Valid
)

// An Identity is one file over time. A copy, a restore or a new file of the same name has another.
type Identity struct {
	Ino   uint64
	Birth int64
}

// A Fingerprint is one file at one moment. The zero Fingerprint is no file.
type Fingerprint struct {
	Identity
	Modified int64
}

// A Header is what outlives the owners. Times are Unix nanoseconds.
type Header struct {
	Managed      bool // it has been owned or given a lifetime; unset in a sidecar that only a fence made
	Fixed        bool // the lifetime was set by hand, and opens leave it alone
	Open         bool // someone is using it, or died doing so
	Owned        bool // an owner is, or died doing so
	Shared       bool // some stamp was made on a shared mount
	Removing     bool // Fingerprints are the files that a removal is taking
	Lifetime     lifetime.Lifetime
	File         Identity       // the database that the lifetime belongs to
	Closed       int64          // when its last use ended
	Written      int64          // the family's last write when the last owner had gone
	Edits        uint64         // counts claims, so that a failed open undoes only its own
	Fingerprints [4]Fingerprint // of the database, WAL, shm file and journal

	// The rest is zero after a program that does not know these fields has written the header.

	Watching           bool  // Fingerprints are the files as they were before a fence let its caller at them
	Visited            bool  // a guest that can write is there beside an owner
	Wrapped            bool  // one of the present owners is a command behind "run"
	Crowded            bool  // more owners have used the database than Owners has room for
	Lapse              Lapse // why a lifetime has become none
	Changed            int64 // the database's ctime when the last owner had gone
	FingerprintChanged int64 // and when Fingerprints were taken
	Owners             [4]Owner
	Moving             bool // Fingerprints are the companions of a database that a move takes from this name, or brings to it
	Trash              Trash
}

// Marked reports whether Fingerprints are in use, so that there may be something to finish.
func (h *Header) Marked() bool { return h.Removing || h.Watching || h.Moving }

// A Trash is the lifetime that a database had before it was put in the trash. The zero Trash is "not in the trash".
type Trash struct {
	In             bool
	Managed, Fixed bool
	Kind           lifetime.Kind
	Seconds        int64 // for a duration
}

// Floor returns how long the database must have been idle before any limit of gc may take it.
func (h *Header) Floor() time.Duration {
	floor := h.Lifetime.Idle
	for i := 0; i < len(h.Owners) && !h.Fixed && !h.Trash.In; i++ {
		floor = max(floor, h.Owners[i].Floor)
	}
	return floor
}

// A Lapse is a reason why a lifetime has ended early. Its values are stored in sidecars.
type Lapse uint8

// The lapses.
const (
	NoLapse      Lapse = iota
	Replaced           // another file has the database's name
	Changed            // the file has changed since its last owner closed it
	GuestOutlast       // a guest could write after the last owner had died
	Rescued            // an ephemeral database was brought back from the trash
)

// An Owner is a program that has owned the database, by its name, with the lifetime that it asked for. The zero Owner is none.
type Owner struct {
	ID       uint64 // see [OwnerID]
	Name     string // its end, if it is long
	Lifetime lifetime.Lifetime
	Floor    time.Duration // the duration that it has named, which still counts if a longer "none" holds
	Binding  bool          // other owners may not shorten the lifetime
	Present  bool          // it has claimed the database since that last had no owner
}

// Somebody is the ID of an owner whose name is not known.
const Somebody = 1

// OwnerID returns the ID of the owner with that name.
func OwnerID(name string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(name))
	return h.Sum64() | 2 // never 0 or Somebody
}

// A Stamp describes the tenant of a slot, or a fence. Times are Unix nanoseconds, 0 for none.
type Stamp struct {
	proc.Me
	Parent, Client proc.ID // Client is the first process above any wrappers
	Role           Role
	Ready          bool
	Singleton      bool
	Tied           bool
	SharedMount    bool
	Inherited      bool // the lifetime that holds is not the one that it asked for
	Passive        bool // its open is no use of the database
	Opened, Closed int64
	ReadyBy        int64
	Connections    int
	Label          string
}

// A cursor walks a sector. Each layout is written once, and either stores or loads its fields.
type cursor struct {
	b     []byte
	store bool
}

func number[T ~int | ~int64 | ~uint8 | ~uint64](c *cursor, size int, v *T) {
	var word [8]byte
	switch {
	case c.store:
		binary.LittleEndian.PutUint64(word[:], uint64(*v))
		copy(c.b, word[:size])
	case len(c.b) >= len(word): // reading too much and masking it is several times as fast as a copy
		*v = T(binary.LittleEndian.Uint64(c.b) & (1<<(8*size) - 1))
	default:
		copy(word[:size], c.b)
		*v = T(binary.LittleEndian.Uint64(word[:]))
	}
	c.b = c.b[size:]
}

func (c *cursor) flags(bits ...*bool) {
	for i, bit := range bits {
		if !c.store {
			*bit = c.b[0]>>i&1 != 0
		} else if *bit {
			c.b[0] |= 1 << i
		}
	}
	c.b = c.b[1:]
}

// text keeps the end of a string that is too long: that is where a path has the program's name.
func (c *cursor) text(size int, s *string) {
	if !c.store {
		used, _, _ := bytes.Cut(c.b[:size], []byte{0})
		*s = string(used)
	} else if over := len(*s) - size; over > 0 {
		copy(c.b, strings.ToValidUTF8((*s)[over:], ""))
	} else {
		copy(c.b, *s)
	}
	c.b = c.b[size:]
}

func (c *cursor) identity(id *Identity) {
	number(c, 8, &id.Ino)
	number(c, 8, &id.Birth)
}

func (h *Header) layout(c *cursor) {
	c.flags(&h.Managed, &h.Fixed, &h.Open, &h.Owned, &h.Shared, &h.Removing)
	number(c, 1, &h.Lifetime.Kind)
	c.b = c.b[2:]
	number(c, 8, &h.Lifetime.Idle)
	c.identity(&h.File)
	number(c, 8, &h.Closed)
	number(c, 8, &h.Written)
	number(c, 8, &h.Edits)
	for i := range h.Fingerprints {
		c.identity(&h.Fingerprints[i].Identity)
		number(c, 8, &h.Fingerprints[i].Modified)
	}
	c.flags(&h.Watching, &h.Visited, &h.Wrapped, &h.Crowded, &h.Moving, &h.Trash.In, &h.Trash.Managed, &h.Trash.Fixed)
	number(c, 1, &h.Lapse)
	number(c, 1, &h.Trash.Kind)
	number(c, 5, &h.Trash.Seconds)
	number(c, 8, &h.Changed)
	number(c, 8, &h.FingerprintChanged)
	for i := range h.Owners {
		u := &h.Owners[i]
		number(c, 8, &u.ID)
		if u.ID == 0 {
			break // they are stored without gaps
		}
		number(c, 8, &u.Lifetime.Idle)
		number(c, 8, &u.Floor)
		number(c, 1, &u.Lifetime.Kind)
		c.flags(&u.Binding, &u.Present)
		c.text(54, &u.Name)
	}
}

func (s *Stamp) layout(c *cursor) {
	number(c, 1, &s.Role)
	c.flags(&s.Ready, &s.Singleton, &s.Tied, &s.SharedMount, &s.Passive, &s.Inherited)
	c.b = c.b[2:]
	for _, id := range [...]*proc.ID{&s.ID, &s.Parent, &s.Client} {
		number(c, 4, &id.PID)
		number(c, 8, &id.Start)
	}
	number(c, 8, &s.Namespace)
	for i := range s.Boot {
		number(c, 1, &s.Boot[i])
	}
	number(c, 4, &s.UID)
	s.UID = int(int32(s.UID)) // -1 where users have no number
	number(c, 4, &s.Connections)
	number(c, 8, &s.Opened)
	number(c, 8, &s.Closed)
	number(c, 8, &s.ReadyBy)
	c.text(64, &s.Host)
	c.text(MaxLabel, &s.Label)
	c.text(220, &s.Executable)
}

// Every sector ends with the CRC-32 of the rest.
const sumAt = sector - 4

func sum(b []byte) []byte {
	binary.LittleEndian.PutUint32(b[sumAt:], crc32.ChecksumIEEE(b[:sumAt]))
	return b
}

func intact(b []byte) bool {
	return len(b) >= sector && binary.LittleEndian.Uint32(b[sumAt:]) == crc32.ChecksumIEEE(b[:sumAt])
}

// encode writes the header into b, which is one sector, and returns b.
func (h *Header) encode(b []byte) []byte {
	clear(b)
	copy(b, magic)
	binary.LittleEndian.PutUint32(b[8:], Version)
	h.layout(&cursor{b[12:], true})
	return sum(b)
}

// encode writes the stamp into b, which is one sector, and returns b.
func (s *Stamp) encode(b []byte) []byte {
	clear(b)
	s.layout(&cursor{b, true})
	return sum(b)
}

func zero(b []byte) bool { return len(bytes.TrimLeft(b, "\x00")) == 0 }

// decodeHeader classifies the start of a file. The Header is zero unless the content is Valid.
func decodeHeader(data []byte) (h Header, content Content) {
	if !bytes.HasPrefix(data, []byte(magic)) {
		if !strings.HasPrefix(magic, string(bytes.TrimRight(data[:min(len(data), sector)], "\x00"))) {
			return h, Foreign
		}
		for at := sector; at < len(data); at += sector {
			if record := data[at:min(len(data), at+sector)]; !zero(record) && !intact(record) {
				return h, Foreign
			}
		}
		return h, Blank
	}
	if len(data) >= 12 && binary.LittleEndian.Uint32(data[8:]) > Version {
		return h, Newer
	}
	if !intact(data) || binary.LittleEndian.Uint32(data[8:]) != Version {
		return h, Damaged
	}
	h.layout(&cursor{data[12:sector], false})
	if !h.Lifetime.Valid() || h.Trash.Kind > lifetime.Keep || slices.ContainsFunc(h.Owners[:], func(u Owner) bool { return !u.Lifetime.Valid() }) {
		return Header{}, Damaged
	}
	return h, Valid
}

// decodeStamp reads record i of a whole file.
func decodeStamp(data []byte, i int) (Stamp, bool) {
	return decodeRecord(data[min(int(recordOffset(i)), len(data)):])
}

func decodeRecord(record []byte) (s Stamp, ok bool) {
	if ok = intact(record); ok {
		s.layout(&cursor{record[:sector], false})
	}
	return s, ok
}
