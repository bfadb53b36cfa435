package sidecar

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/proc"
)

// golden is a sidecar of format 1, packed from docs/protocol.md by other code than this package's.
// It is never rewritten.
func golden(t testing.TB) []byte {
	data, err := os.ReadFile("../../testdata/format1.db-owner")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestGoldenSidecar(t *testing.T) {
	data := golden(t)
	wantHeader := Header{
		Managed: true, Fixed: true, Lifetime: lifetime.Lifetime{Kind: lifetime.Timed, Idle: 14 * 24 * time.Hour},
		File: Identity{1234567, 1798761600e9}, Closed: 1798848000e9, Written: 1798847000e9, Edits: 3,
	}
	wantStamp := Stamp{
		PID: 4242, Start: 987654, Boot: [16]byte([]byte("0123456789abcdef")), Namespace: 4026531836,
		UID: 1000, Host: "host", Executable: "/usr/bin/server",
		Parent: proc.ID{PID: 4200, Start: 987600}, Client: proc.ID{PID: 4100, Start: 987500},
		Role: RoleOwner, Ready: true, Tied: true, Opened: 1798761601e9, Closed: 1798848000e9, ReadyBy: 1798761631e9,
		Connections: 2, Label: "wéb",
	}
	if h, content := decodeHeader(data); h != wantHeader || content != Valid {
		t.Errorf("header %+v, content %v", h, content)
	}
	if s, ok := decodeStamp(data, 1); s != wantStamp || !ok {
		t.Errorf("stamp %+v, %v", s, ok)
	}
	if !bytes.Equal(slices.Concat(wantHeader.encode(make([]byte, sector)), make([]byte, sector), wantStamp.encode(make([]byte, sector))), data) {
		t.Error("what is written differs from format 1")
	}
}

func TestContent(t *testing.T) {
	good := golden(t)
	change := func(at int, b byte) []byte {
		data := slices.Clone(good)
		data[at] = b
		return data
	}
	for name, c := range map[string]struct {
		data []byte
		want Content
	}{
		"empty":             {nil, Blank},
		"zeroed":            {make([]byte, 1536), Blank},
		"header zeroed":     {slices.Concat(make([]byte, sector), good[sector:]), Blank},
		"cut in the magic":  {good[:3], Blank},
		"cut in the header": {good[:100], Damaged},
		"torn":              {change(13, 1), Damaged},
		"newer":             {change(8, 2), Newer},
		"text":              {[]byte("alice\n"), Foreign},
		"zeros then data":   {append(make([]byte, 32768), "CD001"...), Foreign},
	} {
		if h, got := decodeHeader(c.data); got != c.want || h != (Header{}) {
			t.Errorf("%s: content %v and %+v, want %v and no header", name, got, h, c.want)
		}
	}
}

func TestHugeSidecarIsReadInPart(t *testing.T) {
	db := filepath.Join(t.TempDir(), "a.db")
	if err := os.WriteFile(db+Suffix, golden(t), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(db+Suffix, 64*maxSize); err != nil {
		t.Fatal(err)
	}
	f, err := Open(osfile.Anywhere, db, osfile.Read)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if data, err := f.read(make([]byte, page), true); len(data) != maxSize || f.Content != Valid {
		t.Fatalf("read %d bytes, content %v, %v", len(data), f.Content, err)
	}
}

func FuzzSidecar(f *testing.F) {
	f.Add(golden(f), false)
	f.Add(golden(f), true)
	f.Add(make([]byte, 1024), false)
	f.Fuzz(func(t *testing.T, data []byte, mend bool) {
		data = slices.Clone(data)
		for at := 0; mend && at+sector <= len(data); at += sector { // or the fuzzer never gets past a checksum
			sum(data[at : at+sector])
		}
		h, content := decodeHeader(data)
		if content != Valid && h != (Header{}) {
			t.Fatalf("content %v yields %+v", content, h)
		}
		if again, _ := decodeHeader(h.encode(make([]byte, sector))); again != h {
			t.Fatalf("header %+v comes back as %+v", h, again)
		}
		for i := range len(data)/sector + 1 {
			s, _ := decodeStamp(data, i)
			if again, ok := decodeRecord(s.encode(make([]byte, sector))); again != s || !ok {
				t.Fatalf("stamp %+v comes back as %+v", s, again)
			}
		}
	})
}
