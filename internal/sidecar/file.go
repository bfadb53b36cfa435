package sidecar

import (
	"errors"
	"io/fs"
	"sync"
	"time"

	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/osfile"
)

var (
	errForeign = errors.New("something that is no ownerdb sidecar has the sidecar's name")
	errNewer   = errors.New("the sidecar has a newer format")
)

// A file is an open sidecar, and what was last read from it.
type file struct {
	*osfile.File
	dir     *osfile.Dir
	db      string
	created bool
	content Content
	header  Header
	size    int64 // exact up to a page
}

// page is enough for a sidecar with five slots, in one read.
const page = 4096

var pages = sync.Pool{New: func() any { return new([page]byte) }}

func borrowPage() *[page]byte { return pages.Get().(*[page]byte) }

// open opens the sidecar of db. What is no regular file gives errForeign, at the latest when it is read.
func open(dir *osfile.Dir, db string, access osfile.Access) (*file, error) {
	f, err := dir.Open(db+Suffix, access)
	if err == nil {
		return &file{File: f, dir: dir, db: db, created: access&osfile.New != 0}, nil
	}
	if nameTooLong(err) && access&osfile.New == 0 {
		return nil, fs.ErrNotExist
	}
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
		if info, statErr := dir.Stat(db + Suffix); statErr == nil && !info.Mode.IsRegular() {
			return nil, errForeign
		}
	}
	return nil, err
}

// read reads the header into f and returns the first page, or with whole everything that a sidecar can hold.
// buf is room for a page.
func (f *file) read(buf []byte, whole bool) ([]byte, error) {
	n, err := f.ReadAt(buf, 0)
	data := buf[:n]
	f.header, f.content = decodeHeader(data)
	f.size = int64(n)
	if err == nil && n < page && f.content == Valid {
		return data, nil
	}
	info, statErr := f.Stat()
	switch {
	case statErr != nil:
		return nil, statErr
	case !info.Mode.IsRegular() || f.content == Blank && info.Size > maxSize:
		f.content = Foreign
	case err != nil:
		return nil, err
	case n == page && (whole || f.content == Blank):
		data = make([]byte, min(info.Size, maxSize))
		n, err = f.ReadAt(data, 0)
		data = data[:n]
		f.header, f.content = decodeHeader(data)
	}
	f.size = info.Size
	if f.content == Foreign {
		return nil, errForeign
	}
	return data, err
}

func (f *file) readHeader() error {
	buf := borrowPage()
	defer pages.Put(buf)
	_, err := f.read(buf[:], false)
	return err
}

func (f *file) writeHeader(h Header) error {
	if f.content == Valid && h == f.header {
		return nil
	}
	err := f.WriteAt(h.encode(), 0)
	if err == nil {
		f.header, f.content = h, Valid
	}
	return err
}

func (f *file) writeStamp(i int, s *Stamp) error { return f.WriteAt(s.encode(), recordOffset(i)) }

// seal records that the last claim has ended: the idle clock starts, and stamps that the dead left open
// are closed. No other claim may be able to write.
func (f *file) seal() error {
	buf := borrowPage()
	defer pages.Put(buf)
	data, err := f.read(buf[:], true)
	if err != nil || f.content != Valid {
		return err
	}
	h := f.header
	h.Closed = time.Now().UnixNano()
	if h.Owned && h.Lifetime.Kind == lifetime.Ephemeral {
		family, err := StatFamily(f.dir, f.db, HasDB|1<<WAL|1<<Journal, Member.Name)
		if err != nil {
			return err
		}
		h.Written = family.Written()
	}
	h.Open, h.Owned = false, false
	for i := 1; recordOffset(i) < int64(len(data)); i++ {
		if s, ok := decodeStamp(data, i); ok && s.Closed == 0 && !s.elsewhere() {
			s.Closed = h.Closed
			_ = f.writeStamp(i, &s)
		}
	}
	return f.writeHeader(h)
}

// remove removes the sidecar if its name still leads to it. The caller holds holdRange.
func (f *file) remove() error {
	if _, same, err := f.Confirm(); !same {
		return err
	}
	if err := f.dir.Remove(f.db + Suffix); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// close closes the sidecar. A foreign file may be a database that this process has locks on.
func (f *file) close() {
	if f.content == Foreign {
		f.CloseGently()
	} else {
		f.Close()
	}
}
