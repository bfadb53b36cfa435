package memory

import (
	"cmp"
	"io"
	"slices"
)

const (
	blockSize   = 4096
	shelfBlocks = 128
	shelfSize   = blockSize * shelfBlocks
)

// An image is a database's bytes at one commit. It shares with earlier images
// every shelf and block that it has not written to.
type image struct {
	version uint64
	size    int64
	shelves []*shelf
	stock   *stock // its writer's
}

type shelf struct {
	version  uint64
	versions [shelfBlocks]uint64
	blocks   [shelfBlocks]*[blockSize]byte // nil reads as zeros
}

var zeros [blockSize]byte

// A stock is the memory that a writer uses again, since a small commit would otherwise spend most
// of its time on allocation.
type stock struct {
	images  spares[image]
	shelves spares[shelf]
	blocks  spares[[blockSize]byte]
}

// maxSpares covers an ordinary commit, and keeps at most 200 kB for a connection.
const maxSpares = 32

type spares[T any] struct {
	replaced []*T // by the image that is being written; earlier images still have them
	free     []*T // in no image, and not cleared
}

// replace returns memory to take the place of old, which may be nil.
func (s *spares[T]) replace(old *T) *T {
	var fresh *T
	if last := len(s.free) - 1; last >= 0 {
		fresh = s.free[last]
		s.free = slices.Delete(s.free, last, last+1)
	} else {
		fresh = new(T)
	}
	if old != nil && len(s.replaced)+len(s.free) < maxSpares {
		s.replaced = append(s.replaced, old)
	}
	return fresh
}

func (s *spares[T]) settle(unused bool) {
	if unused {
		s.free = append(s.free, s.replaced...)
	}
	s.replaced = slices.Delete(s.replaced, 0, len(s.replaced))
}

// settle ends the writing of an image. With unused, no earlier image will be read again.
func (s *stock) settle(unused bool) {
	if unused { // a spare must not keep the old content from being collected
		for _, m := range s.images.replaced {
			clear(m.shelves)
		}
		for _, old := range s.shelves.replaced {
			clear(old.blocks[:])
		}
	}
	s.images.settle(unused)
	s.shelves.settle(unused)
	s.blocks.settle(unused)
}

// next returns a copy that may be written to, with memory from a stock.
func (m *image) next(from *stock) *image {
	n := from.images.replace(m)
	*n = image{version: m.version + 1, size: m.size, shelves: append(n.shelves[:0], m.shelves...), stock: from}
	return n
}

func (m *image) readAt(p []byte, off int64) (n int, err error) {
	if left := max(m.size-off, 0); int64(len(p)) > left {
		p, err = p[:left], io.EOF
	}
	for n < len(p) {
		at := off + int64(n)
		var block *[blockSize]byte
		if i := at / shelfSize; i < int64(len(m.shelves)) {
			block = m.shelves[i].blocks[at%shelfSize/blockSize]
		}
		if block == nil {
			block = &zeros
		}
		n += copy(p[n:], block[at%blockSize:])
	}
	return n, err
}

func (m *image) writeAt(p []byte, off int64) {
	for len(p) > 0 {
		n := copy(m.ownBlock(off)[off%blockSize:], p)
		p, off = p[n:], off+int64(n)
	}
	m.size = max(m.size, off)
}

func (m *image) truncate(size int64) {
	if size < m.size {
		clear(m.ownBlock(size)[size%blockSize:])
		m.shelves = slices.Delete(m.shelves, int(size/shelfSize)+1, len(m.shelves))
		clear(m.shelves[size/shelfSize].blocks[size%shelfSize/blockSize+1:])
	}
	m.size = size
}

// ownBlock returns the block at off, copied first if another image has it.
func (m *image) ownBlock(off int64) *[blockSize]byte {
	for int64(len(m.shelves)) <= off/shelfSize {
		m.shelves = append(m.shelves, &shelf{version: m.version})
	}
	s := m.shelves[off/shelfSize]
	if s.version != m.version {
		old := s
		s = m.stock.shelves.replace(old)
		*s = *old
		s.version, m.shelves[off/shelfSize] = m.version, s
	}
	i := off % shelfSize / blockSize
	if old := s.blocks[i]; old == nil || s.versions[i] != m.version {
		s.blocks[i], s.versions[i] = m.stock.blocks.replace(old), m.version
		*s.blocks[i] = *cmp.Or(old, &zeros)
	}
	return s.blocks[i]
}
