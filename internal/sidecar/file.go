package sidecar

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"sync"

	"github.com/ownerdb/ownerdb/internal/inuse"
	"github.com/ownerdb/ownerdb/internal/osfile"
)

// Why a sidecar cannot be written.
var (
	ErrForeign = errors.New("something that is no ownerdb sidecar has the sidecar's name")
	ErrNewer   = errors.New("the sidecar has a newer format")
)

// A File is an open sidecar, and what was last read from it.
type File struct {
	Content Content
	Header  Header
	Size    int64
	Created bool // by this very open

	file *osfile.File
	id   osfile.ID // once it is confirmed
	dir  *osfile.Dir
	db   string
}

// page is enough for a sidecar with five slots, in one read.
const page = 4096

var pages = sync.Pool{New: func() any { return new([page]byte) }}

func borrowPage() *[page]byte { return pages.Get().(*[page]byte) }

// Open opens the sidecar of db. What is no regular file gives [ErrForeign], at the latest when it is read.
func Open(dir *osfile.Dir, db string, access osfile.Access) (*File, error) {
	f := new(File)
	if err := f.open(dir, db, access); err != nil {
		return nil, err
	}
	return f, nil
}

// open is Open for a caller that keeps f off the heap, as a walk over many sidecars does.
func (f *File) open(dir *osfile.Dir, db string, access osfile.Access) (err error) {
	f.dir, f.db, f.Created = dir, db, access&osfile.New != 0
	if f.file, err = dir.Open(db+Suffix, access); err == nil {
		return nil
	}
	if osfile.NameTooLong(err) && access&osfile.New == 0 {
		return fs.ErrNotExist
	}
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
		if info, statErr := dir.Stat(db + Suffix); statErr == nil && !info.Mode.IsRegular() {
			return ErrForeign
		}
	}
	return err
}

// Create creates the sidecar of db, which is never open to more users than the database is.
// Without a database it has the permissions that a new one would get.
func Create(dir *osfile.Dir, db string) (*File, error) {
	info, err := dir.Stat(db)
	if err != nil {
		return Open(dir, db, osfile.Write|osfile.New)
	}
	f, err := Open(dir, db, osfile.Write|osfile.New|osfile.Private)
	if err == nil {
		f.Match(info)
	}
	return f, err
}

// read reads the header into f and returns the first page, or with whole everything that a sidecar can hold.
// buf is room for a page.
func (f *File) read(buf []byte, whole bool) ([]byte, error) {
	n, err := f.file.ReadAt(buf, 0)
	data := buf[:n]
	f.Header, f.Content = decodeHeader(data)
	f.Size = int64(n)
	if err == nil && n < page && f.Content == Valid {
		return data, nil
	}
	info, statErr := f.file.Stat()
	switch {
	case statErr != nil:
		return nil, statErr
	case !info.Mode.IsRegular() || f.Content == Blank && info.Size > maxSize:
		f.Content = Foreign
	case err != nil:
		return nil, err
	case n == page && (whole || f.Content == Blank):
		data = make([]byte, min(info.Size, maxSize))
		n, err = f.file.ReadAt(data, 0)
		data = data[:n]
		f.Header, f.Content = decodeHeader(data)
	}
	f.Size = info.Size
	if f.Content == Foreign {
		return nil, ErrForeign
	}
	return data, err
}

// ReadHeader brings Content, Header and Size up to date.
func (f *File) ReadHeader() error {
	buf := borrowPage()
	defer pages.Put(buf)
	_, err := f.read(buf[:], false)
	return err
}

// WriteHeader writes the header, unless it is the one last read.
func (f *File) WriteHeader(h Header) error {
	if f.Content == Valid && h == f.Header {
		return nil
	}
	buf := borrowPage()
	defer pages.Put(buf)
	err := f.file.WriteAt(h.encode(buf[:sector]), 0)
	if err == nil {
		f.Header, f.Content = h, Valid
	}
	return err
}

// Record writes the header, and syncs it if a power cut that lost the change could cost data:
// when the lifetime grows, or a removal is called off.
func (f *File) Record(h Header) error {
	old := f.Header
	if err := f.WriteHeader(h); err != nil {
		return err
	}
	if h.Lifetime.Outlasts(old.Lifetime) || old.Removing && !h.Removing {
		return f.Sync()
	}
	return nil
}

// Sync makes what was written durable.
func (f *File) Sync() error { return f.file.Sync() }

// WriteStamp writes the stamp of a slot.
func (f *File) WriteStamp(slot int, s *Stamp) error {
	buf := borrowPage()
	defer pages.Put(buf)
	return f.file.WriteAt(s.encode(buf[:sector]), recordOffset(slot))
}

// Stamps yields the slots that have a readable stamp, whether or not its process is still there.
// It goes by the size that was last read.
func (f *File) Stamps() iter.Seq2[int, *Stamp] {
	return func(yield func(int, *Stamp) bool) {
		buf := borrowPage()
		defer pages.Put(buf)
		for slot := 1; recordOffset(slot) < min(f.Size, maxSize); {
			n, _ := f.file.ReadAt(buf[:], recordOffset(slot))
			for at := 0; at < page && slot < records; at, slot = at+sector, slot+1 {
				if s, ok := decodeRecord(buf[min(at, n):n]); ok && !yield(slot, &s) {
					return
				}
			}
		}
	}
}

// CloseStamps closes the stamps that dead processes of this kernel left open. No other slot may be taken.
func (f *File) CloseStamps(now int64) {
	for slot, s := range f.Stamps() {
		if s.Closed == 0 && !s.elsewhere() {
			s.Closed = now
			_ = f.WriteStamp(slot, s)
		}
	}
}

// Match lets whoever can use the database use the sidecar.
func (f *File) Match(db osfile.Info) {
	if info, err := f.file.StatWithoutTimes(); err == nil && (f.Created || int(info.UID) == os.Geteuid() && f.Content == Valid) {
		f.file.Match(info, db, f.Created)
	}
}

// Protect is [osfile.File.Protect].
func (f *File) Protect() { f.file.Protect(f.id) }

// Inheritable is [osfile.File.Inheritable].
func (f *File) Inheritable() *os.File { return f.file.Inheritable() }

// Confirm returns [ErrMoved] unless the sidecar's name still leads to f.
func (f *File) Confirm() error {
	info, err := f.file.StatWithoutTimes()
	if err != nil {
		return err
	}
	f.id = info.ID
	same, err := f.dir.Names(f.db+Suffix, info.ID)
	if err == nil && !same {
		return ErrMoved
	}
	return err
}

// Unused reports whether the sidecar, as last read, records nothing.
func (f *File) Unused() bool {
	if f.Content == Valid {
		return !f.Header.Managed && !f.Header.Marked() && f.Header.Fingerprints[0] == Fingerprint{}
	}
	return f.Content == Blank && (f.Created || f.Size == 0)
}

// unlink removes the sidecar if its name still leads to it. The caller holds holdRange.
func (f *File) unlink() error {
	err := f.Confirm()
	if err == nil {
		err = f.dir.Remove(f.db + Suffix)
	}
	if errors.Is(err, ErrMoved) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Leave ends a claim's hold on the sidecar and closes it. The last to leave takes away one that records nothing.
// Whoever else has it open finds it gone when they confirm.
func (f *File) Leave() {
	f.file.UnlockAll()
	if f.Unused() && f.file.Lock(holdRange, osfile.Exclusive) == nil && f.ReadHeader() == nil && f.Unused() {
		_ = f.unlink()
	}
	f.Close()
}

// Close closes the sidecar. A foreign file may be a database that this process has locks on.
func (f *File) Close() {
	if f.Content == Foreign {
		inuse.Close(f.file)
	} else {
		f.file.Close()
	}
}
