// Package reread spares a system call when a page of a file is read again. SQLite does that all the time:
// a connection empties its cache whenever another one commits.
//
// A page that has just been read is in the kernel's cache, so it is copied from a mapping of the file.
// Every other read is an ordinary one. So a scan gets the kernel's read-ahead and adds nothing to resident
// memory, and no goroutine waits for the disk in a page fault, where it would hold up others.
//
// SQLite's own mmap_size would map the file once for each connection, and again after each commit of another.
package reread

import (
	"io"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A reader maps the file after this many ordinary reads, so that a database in light use has no mapping.
	busyReads = 256
	// A mapping lasts this long. That bounds what "just read" means, and gives an idle database's pages back.
	lifetime = 10 * time.Second

	// It covers twice the file's size and some room to grow, up to a limit.
	room, limit = 64 << 20, 1 << 30

	pageSize = 4096 // the unit in which reads are remembered
)

// Shared is what the readers of one file share. The zero value is ready to use.
type Shared struct {
	mu      sync.RWMutex
	current *mapping
}

type mapping struct {
	data   []byte
	read   []atomic.Uint32 // a bit for each page at which an ordinary read has started
	file   fileID
	madeBy *Reader // whose open file it keeps open
	expiry *time.Timer
}

// A Reader reads one open file. It is not for concurrent use.
type Reader struct {
	file       io.ReaderAt
	descriptor int
	shared     *Shared // nil if this file is never mapped

	id    fileID // zero until it is needed
	reads int    // since it last tried to map the file
}

// New returns a reader of file, which reads from its descriptor and does nothing else.
// With a nil shared, every read is passed to file.
func New(file io.ReaderAt, descriptor int, shared *Shared) *Reader {
	return &Reader{file: file, descriptor: descriptor, shared: shared}
}

// ReadAt gives what the file's own ReadAt would.
func (r *Reader) ReadAt(p []byte, off int64) (int, error) {
	if r.shared != nil && r.copyAt(p, off) {
		return len(p), nil
	}
	return r.file.ReadAt(p, off)
}

// copyAt reports whether it has filled p from the mapping.
func (r *Reader) copyAt(p []byte, off int64) (done bool) {
	s := r.shared
	if !s.mu.TryRLock() {
		return false
	}
	m := s.current
	if m == nil {
		s.mu.RUnlock()
		if r.reads++; r.reads >= busyReads {
			r.reads = 0
			r.mapFile()
		}
		return false
	}
	defer s.mu.RUnlock()
	if r.id == (fileID{}) {
		r.id, _ = identify(r.descriptor)
	}
	if r.id != m.file || len(p) == 0 || off < 0 || off > int64(len(m.data)-len(p)) {
		return false
	}
	word, bit := &m.read[off/pageSize/32], uint32(1)<<(off/pageSize%32)
	if word.Load()&bit == 0 {
		word.Or(bit)
		return false
	}

	// Past the end of the file, or where the disk fails, the copy faults. The ordinary read then says why.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()
	// In the file's last page, what lies past the end does not fault but reads as zeros. So what ends in one is not trusted.
	if m.data[off+int64(len(p))-1] == 0 {
		return false
	}
	copy(p, m.data[off:])
	return p[len(p)-1] != 0
}

func (r *Reader) mapFile() {
	s := r.shared
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != nil {
		return
	}
	id, size := identify(r.descriptor)
	data := mapForReading(r.descriptor, int(min(2*size+room, limit)))
	if data == nil {
		r.shared = nil
		return
	}
	m := &mapping{data: data, read: make([]atomic.Uint32, len(data)/pageSize/32+1), file: id, madeBy: r}
	m.expiry = time.AfterFunc(lifetime, func() { s.unmapIf(func(current *mapping) bool { return current == m }) })
	s.current = m
}

// Close comes before the file is closed. It ends a mapping that would keep the file open.
func (r *Reader) Close() {
	if r.shared != nil {
		r.shared.unmapIf(func(current *mapping) bool { return current.madeBy == r })
	}
	r.shared = nil
}

func (s *Shared) unmapIf(ends func(*mapping) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m := s.current; m != nil && ends(m) {
		m.expiry.Stop()
		unmap(m.data)
		s.current = nil
	}
}
