package family

import (
	"bytes"
	"encoding/binary"
	"os"

	"github.com/ownerdb/ownerdb/internal/inuse"
	"github.com/ownerdb/ownerdb/internal/osfile"
)

// What the headers of SQLite's files say of their pages. See https://sqlite.org/fileformat.html, sections 1.3, 3 and 4.1.

// Pages is what a database's header says, in bytes. It knows nothing of a WAL.
type Pages struct {
	Total int64 // 0 if the last writer did not record it
	Free  int64
}

// ReadPages reads the header of a file that has one.
func ReadPages(file Source) (p Pages, err error) {
	var b [100]byte
	if _, err := file.ReadAt(b[:], 0); err != nil {
		return p, err
	}
	size := int64(binary.BigEndian.Uint16(b[16:]))
	if size == 1 {
		size = 1 << 16
	}
	if bytes.Equal(b[24:28], b[92:96]) {
		p.Total = size * int64(binary.BigEndian.Uint32(b[28:]))
	}
	p.Free = size * int64(binary.BigEndian.Uint32(b[36:]))
	return p, nil
}

// Shrinkable estimates how many bytes a free family would lose if its WAL or journal were folded in, and how many
// more if its free pages were given back. readable is false for a file without SQLite's header.
func Shrinkable(path string) (byFolding, byVacuum int64, readable bool) {
	files, err := Stat(osfile.Anywhere, path, Everything, Member.Name)
	if err != nil {
		return 0, 0, false
	}
	db, err := inuse.Reopen(path, osfile.Read)
	if err != nil {
		return 0, 0, false
	}
	defer inuse.Close(db)
	if start, _ := ReadStart(db); start != Header {
		return 0, 0, start == Empty
	}
	pages, _ := ReadPages(db)
	size := files[DB].Size
	if before, ok := sizeBeforeJournal(Journal.Name(path)); ok {
		size = before
	}
	if last, ok := lastCommit(WAL.Name(path)); ok {
		size = last.Total
		if last.Free >= 0 {
			pages.Free = last.Free
		}
	}
	return files.Size() - size, pages.Free, true
}

// sizeBeforeJournal returns the size that rolling a journal back would give its database.
func sizeBeforeJournal(path string) (size int64, ok bool) {
	journal, err := osfile.Anywhere.Open(path, osfile.Read)
	if err != nil {
		return 0, false
	}
	defer journal.Close()
	var header [28]byte
	_, _ = journal.ReadAt(header[:], 0)
	start, _ := ReadStart(journal)
	return int64(binary.BigEndian.Uint32(header[16:])) * int64(binary.BigEndian.Uint32(header[24:])), start == CompanionHeader
}

// lastCommit returns the database's pages as of a WAL's last commit. Free is -1 if no commit has changed the header.
func lastCommit(path string) (last Pages, ok bool) {
	const walHeader, frameHeader = 32, 24
	wal, err := os.Open(path) // SQLite takes no locks on a WAL, so none is lost
	if err != nil {
		return last, false
	}
	defer wal.Close()
	var header [walHeader]byte
	var frame [frameHeader + 100]byte
	if _, err := wal.ReadAt(header[:], 0); err != nil {
		return last, false
	}
	size, free := int64(binary.BigEndian.Uint32(header[8:])), int64(-1)
	for at := int64(walHeader); size >= sector; at += frameHeader + size {
		// Frames with other salts are left over from before the WAL was last restarted.
		if _, err := wal.ReadAt(frame[:], at); err != nil || !bytes.Equal(frame[8:16], header[16:24]) {
			break
		}
		if binary.BigEndian.Uint32(frame[:]) == 1 {
			first, _ := ReadPages(bytes.NewReader(frame[frameHeader:]))
			free = first.Free
		}
		if pages := int64(binary.BigEndian.Uint32(frame[4:])); pages != 0 {
			last, ok = Pages{Total: pages * size, Free: free}, true
		}
	}
	return last, ok
}
