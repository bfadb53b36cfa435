package memory

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestImagesMatchSlicesAndNeverChangeOnceCopied(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	history := map[*image][]byte{}
	m, model := &image{stock: new(stock)}, []byte{}
	resize := func(n int) { model = append(model, make([]byte, max(n-len(model), 0))...)[:n] }
	for range 300 {
		off := random.IntN(3 * shelfSize)
		switch random.IntN(10) {
		case 0:
			history[m] = slices.Clone(model)
			m.stock.settle(false)
			m = m.next(m.stock)
		case 2: // nobody reads the earlier images any more
			clear(history)
			m.stock.settle(true)
			history[m] = slices.Clone(model)
			m = m.next(m.stock)
		case 1:
			m.truncate(int64(off))
			resize(off)
		default:
			data := bytes.Repeat([]byte{byte(1 + random.IntN(255))}, 1+random.IntN(20*blockSize))
			m.writeAt(data, int64(off))
			resize(max(len(model), off+len(data)))
			copy(model[off:], data)
		}
	}
	history[m] = model
	for m, want := range history {
		got := make([]byte, len(want)+1)
		if n, err := m.readAt(got, 0); err == nil || !bytes.Equal(got[:n], want) {
			t.Errorf("version %d differs: read %d bytes of %d, error %v", m.version, n, len(want), err)
		}
	}
}
