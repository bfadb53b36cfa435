package reread

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ownerdb/ownerdb/internal/test/testdb"
)

// counted counts the ordinary reads of a file.
type counted struct {
	*os.File
	reads int
}

func (c *counted) ReadAt(p []byte, off int64) (int, error) {
	c.reads++
	return c.File.ReadAt(p, off)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFile(t *testing.T, fill byte) string {
	t.Helper()
	path := filepath.Join(testdb.Dir(t), "pages")
	must(t, os.WriteFile(path, bytes.Repeat([]byte{fill}, 20*pageSize), 0o600))
	return path
}

func open(t *testing.T, path string, shared *Shared) (*Reader, *counted) {
	t.Helper()
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	must(t, err)
	if !coherent(int(f.Fd())) {
		f.Close()
		t.Skip("the temporary folder's file system is not one that is mapped")
	}
	file := &counted{File: f}
	r := New(file, int(f.Fd()), shared)
	t.Cleanup(func() { r.Close(); f.Close() })
	return r, file
}

func readOften(t *testing.T, r *Reader) []byte {
	t.Helper()
	page := make([]byte, pageSize)
	for range 2 * busyReads {
		_, err := r.ReadAt(page, 0)
		must(t, err)
	}
	return page
}

func mappings(t *testing.T, path string) int {
	t.Helper()
	maps, err := os.ReadFile("/proc/self/maps")
	must(t, err)
	return strings.Count(string(maps), path)
}

func TestReadsAgreeWithTheFileAsItIsWrittenAndCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	r, file := open(t, newFile(t, 1), new(Shared))
	const steps = 20_000
	for range steps {
		off, length := random.Int64N(24*pageSize), random.IntN(2*pageSize)
		switch random.IntN(100) {
		case 0:
			must(t, file.Truncate(16*pageSize+off/3))
		case 1, 2, 3, 4, 5:
			_, err := file.WriteAt(bytes.Repeat([]byte{byte(random.IntN(256))}, length), off)
			must(t, err)
		}
		got, want := make([]byte, length), make([]byte, length)
		n, err := r.ReadAt(got, off)
		wantN, wantErr := file.File.ReadAt(want, off)
		if n != wantN || !errors.Is(err, wantErr) || !bytes.Equal(got[:n], want[:n]) {
			t.Fatalf("%d bytes at %d: got %d and %v, want %d and %v, or other bytes", length, off, n, err, wantN, wantErr)
		}
	}
	if file.reads > steps/2 {
		t.Errorf("%d of %d reads took a system call", file.reads, steps)
	}
}

func TestAFileIsMappedOnceAndOnlyWhileItIsBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, shared := newFile(t, 1), new(Shared)
		first, _ := open(t, path, shared)
		second, _ := open(t, path, shared)
		expect := func(when string, want int) {
			t.Helper()
			if got := mappings(t, path); got != want {
				t.Errorf("%s: %d mappings", when, got)
			}
		}
		_, err := first.ReadAt(make([]byte, pageSize), 0)
		must(t, err)
		expect("in light use", 0)
		readOften(t, first)
		readOften(t, second)
		expect("with two readers", 1)
		first.Close()
		expect("when its file closes", 0)
		readOften(t, second)
		expect("with the other reader", 1)
		time.Sleep(lifetime + time.Second)
		expect("when idle", 0)
	})
}

func TestAnotherFileIsNotReadFromTheMapping(t *testing.T) {
	shared := new(Shared)
	old, _ := open(t, newFile(t, 1), shared)
	successor, _ := open(t, newFile(t, 2), shared)
	if a, b := readOften(t, old), readOften(t, successor); a[0] != 1 || b[0] != 2 {
		t.Errorf("got %d and %d", a[0], b[0])
	}
}

func TestReadersComeAndGoBesideEachOther(t *testing.T) {
	path, shared := newFile(t, 7), new(Shared)
	var wg sync.WaitGroup
	for range 8 {
		_, file := open(t, path, nil)
		wg.Go(func() {
			page := make([]byte, pageSize)
			for range 20 {
				r := New(file, int(file.Fd()), shared)
				for range 2 * busyReads {
					clear(page)
					if _, err := r.ReadAt(page, 0); err != nil || page[0] != 7 {
						t.Errorf("got %d and %v", page[0], err)
					}
				}
				r.Close()
			}
		})
	}
	if wg.Wait(); mappings(t, path) != 0 {
		t.Error("a mapping is left")
	}
}
