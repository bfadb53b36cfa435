package ownerdb

import "strings"

// A slab copies short text side by side, so that a scan allocates once for
// several rows. A string that the caller keeps pins its neighbours, which is
// why slabs are small, and are not used for a query's first few strings.
type slab struct {
	count int
	text  strings.Builder
}

const (
	slabAfter = 8
	slabSize  = 256
)

func (s *slab) string(text []byte) string {
	if s.count++; s.count <= slabAfter || len(text) > slabSize/4 {
		return string(text)
	}
	if s.text.Cap()-s.text.Len() < len(text) {
		s.text.Reset()
		s.text.Grow(slabSize)
	}
	start := s.text.Len()
	s.text.Write(text)
	return s.text.String()[start:]
}
