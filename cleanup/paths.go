package cleanup

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// A root is a path that the caller gave.
type root struct {
	path    string // resolved; "" if its folder is missing
	typed   string
	isDir   bool
	missing bool
	barAt   string // the path whose name a guard bars: the root's own, or that of the first missing folder on the way to it
}

// resolve checks every path, so that a bad one stops the call before anything is done.
func (s *survey) resolve(paths []string) error {
	if len(paths) == 0 {
		return errors.New("no path given")
	}
	names := speller{}
	for _, path := range paths {
		if path == "" {
			return errors.New("the path is empty")
		}
		r, err := resolveRoot(path)
		if r.missing = errors.Is(err, fs.ErrNotExist); err != nil && (!r.missing || !s.MissingOK) {
			if cause, ok := errors.AsType[*fs.PathError](err); ok {
				err = cause.Err
			}
			if runtime.GOOS == "windows" && strings.ContainsAny(filepath.Base(path), "*?") {
				return fmt.Errorf("%s: wildcards are not expanded on Windows; name the folder or each database", path)
			}
			return fmt.Errorf("%s: %w", path, err)
		}
		if len(paths) > 1 {
			r.path = names.spell(r.path)
		}
		if r.barAt = r.path; r.path == "" {
			r.barAt = osfile.FirstMissing(path)
		}
		s.roots = append(s.roots, r)
	}
	return s.foldCompanions(names)
}

// appeared returns what has come to exist at or above a missing root since it was resolved, or "".
// A walk passes such a root by.
func (s *survey) appeared() string {
	for _, r := range s.roots {
		if !r.missing {
			continue
		}
		if _, err := resolveRoot(r.typed); !errors.Is(err, fs.ErrNotExist) || family.Exists(r.barAt) {
			return r.barAt
		}
	}
	return ""
}

func resolveRoot(path string) (r root, err error) {
	r.typed = path
	if r.path, err = osfile.Resolve(path); err != nil {
		return r, err
	}
	info, err := osfile.Anywhere.Stat(r.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// It may be owned before it exists, or be half removed.
		names := []string{r.path + sidecar.Suffix, family.WAL.Name(r.path), family.SHM.Name(r.path), family.Journal.Name(r.path), family.DB.Aside(r.path)}
		if slices.ContainsFunc(names, family.Exists) {
			return r, nil
		}
	case err != nil:
	case info.Mode.IsDir():
		r.isDir = true
		var dir *osfile.Dir
		if dir, err = osfile.OpenDir(r.path); err == nil {
			dir.Close()
		}
	case !info.Mode.IsRegular():
		err = errors.New("neither a database nor a directory")
	}
	return r, err
}

// foldCompanions lets a shell's "app.db*" stand for the one database. A companion that is given without its
// database is refused, unless that is gone.
func (s *survey) foldCompanions(names speller) error {
	given := make(map[string]bool, len(s.roots))
	for _, r := range s.roots {
		given[r.path] = true
	}
	for i, r := range s.roots {
		db, as := family.Split(r.path)
		if as != family.HasDB && len(s.roots) > 1 {
			db = names.spell(db)
		}
		if r.isDir || r.missing || as == family.HasDB || !family.Exists(r.path) || !s.isMember(r.path) {
			continue
		}
		if family.Exists(db) && !given[db] {
			return fmt.Errorf("%s is part of the database %s; name that instead", r.typed, db)
		}
		s.roots[i].path, s.roots[i].barAt = db, db
	}
	return nil
}

// isMember reports whether the file at path, which has the name of one of a database's files, is that.
func (s *survey) isMember(path string) bool {
	db, _ := family.Split(path)
	at, err := openFolder(filepath.Dir(db), osfile.ID{})
	if err != nil {
		return true // the walk reports the error
	}
	defer at.done()
	var f family.Family
	f.Look(s.ctx, s.prober, at.place(filepath.Base(db), family.Everything, true))
	return !slices.Contains(f.Strangers, filepath.Base(path))
}

// below reports whether path lies in one of the directories that the caller gave.
func (s *survey) below(path string) bool {
	return slices.ContainsFunc(s.roots, func(r root) bool {
		return r.isDir && path != r.path && family.Within(path, r.path)
	})
}
