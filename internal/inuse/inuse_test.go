package inuse

import (
	"testing"

	"github.com/ownerdb/ownerdb/internal/osfile"
)

func TestFileThatHasJustGoneStillHasAMount(t *testing.T) {
	dir, err := osfile.OpenDir(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	if _, err := NewProber(false).Mount(1, dir, "gone.db"); err != nil {
		t.Fatal(err)
	}
}
