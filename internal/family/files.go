package family

import (
	"errors"
	"io/fs"

	"github.com/ownerdb/ownerdb/internal/inuse"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// A File is a member as it was found. Only a regular file exists as a member.
type File struct {
	osfile.Info
	Exists bool
}

// Identity returns the file's identity, zero if it does not exist.
func (f *File) Identity() sidecar.Identity { return sidecar.Identity{Ino: f.Ino, Birth: f.Birth} }

// Fingerprint returns the file's fingerprint, zero if it does not exist.
func (f *File) Fingerprint() sidecar.Fingerprint {
	if f.RenameChangesID { // a print must outlast being renamed aside, so the size stands in
		return sidecar.Fingerprint{Ino: uint64(f.Size), Modified: f.Modified}
	}
	return sidecar.Fingerprint{Identity: f.Identity(), Modified: f.Modified}
}

// StatFile describes one name.
func StatFile(dir *osfile.Dir, name string) (File, error) {
	info, err := dir.Stat(name)
	if err == nil && info.Mode.IsRegular() {
		return File{info, true}, nil
	}
	if errors.Is(err, fs.ErrNotExist) || osfile.NameTooLong(err) {
		err = nil
	}
	return File{}, err
}

// Exists reports whether path is known to be a regular file.
func Exists(path string) bool {
	file, _ := StatFile(osfile.Anywhere, path)
	return file.Exists
}

// Files are a database and its companions.
type Files [Members]File

// Stat describes the members in which, under the names that name gives: [Member.Name] or [Member.Aside].
func Stat(dir *osfile.Dir, db string, which Set, name func(Member, string) string) (f Files, err error) {
	for m := range Members {
		if which.Has(m) {
			if f[m], err = StatFile(dir, name(m, db)); err != nil {
				break
			}
		}
	}
	return f, err
}

// Present returns the members that exist.
func (f *Files) Present() (s Set) {
	for m := range Members {
		if f[m].Exists {
			s |= 1 << m
		}
	}
	return s
}

// paths lists the members of the database at db for a process scan.
func (f *Files) paths(db string, name func(Member, string) string) inuse.Files {
	paths := inuse.Files{}
	for m := range Members {
		if f[m].Exists {
			paths[f[m].ID] = name(m, db)
		}
	}
	return paths
}

// Size returns the bytes of all members.
func (f *Files) Size() int64 { return f[DB].Size + f[WAL].Size + f[SHM].Size + f[Journal].Size }

// logged reports whether there is a WAL or journal with anything in it.
func (f *Files) logged() bool { return f[WAL].Size > 0 || f[Journal].Size > 0 }

// Written returns the latest mtime of the database, its WAL or its journal.
// It leaves out empty companions, which a mere reader creates.
func (f *Files) Written() int64 {
	latest := f[DB].Modified
	for _, m := range []Member{WAL, Journal} {
		if f[m].Size > 0 {
			latest = max(latest, f[m].Modified)
		}
	}
	return latest
}
