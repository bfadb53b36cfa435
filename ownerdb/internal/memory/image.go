package memory

import (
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
}

type shelf struct {
	version  uint64
	versions [shelfBlocks]uint64
	blocks   [shelfBlocks]*[blockSize]byte // nil reads as zeros
}

var zeros [blockSize]byte

// next returns a copy that may be written to.
func (m *image) next() *image {
	return &image{version: m.version + 1, size: m.size, shelves: slices.Clone(m.shelves)}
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
		s = &shelf{m.version, s.versions, s.blocks}
		m.shelves[off/shelfSize] = s
	}
	i := off % shelfSize / blockSize
	if old := s.blocks[i]; old == nil || s.versions[i] != m.version {
		s.blocks[i], s.versions[i] = new([blockSize]byte), m.version
		if old != nil {
			*s.blocks[i] = *old
		}
	}
	return s.blocks[i]
}
