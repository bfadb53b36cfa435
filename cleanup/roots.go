package cleanup

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// A root is a path that the caller gave.
type root struct {
	path    string // resolved
	typed   string
	isDir   bool
	missing bool
}

// resolve checks every path, so that a bad one stops the call before anything is done.
func (s *survey) resolve(paths []string) error {
	if len(paths) == 0 {
		return errors.New("no path given")
	}
	for _, path := range paths {
		r, err := resolveRoot(path)
		if r.missing = errors.Is(err, fs.ErrNotExist); err != nil && (!r.missing || !s.MissingOK) {
			if cause, ok := errors.AsType[*fs.PathError](err); ok {
				err = cause.Err
			}
			return fmt.Errorf("%s: %w", path, err)
		}
		s.roots = append(s.roots, r)
	}
	return s.foldCompanions()
}

func resolveRoot(path string) (r root, err error) {
	if r.typed = path; path == "" {
		return r, errors.New("the path is empty")
	}
	if r.path, err = osfile.Resolve(path); err != nil {
		return r, err
	}
	info, err := osfile.Anywhere.Stat(r.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// It may be owned before it exists, or be half removed.
		for _, name := range []string{r.path + sidecar.Suffix, sidecar.WAL.Name(r.path), sidecar.DB.Aside(r.path)} {
			if file, _ := sidecar.StatFile(osfile.Anywhere, name); file.Exists {
				return r, nil
			}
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
func (s *survey) foldCompanions() error {
	given := make(map[string]bool, len(s.roots))
	for _, r := range s.roots {
		given[r.path] = true
	}
	for i, r := range s.roots {
		db, as := sidecar.Split(r.path)
		if r.isDir || r.missing || as == sidecar.HasDB {
			continue
		}
		if file, _ := sidecar.StatFile(osfile.Anywhere, r.path); !file.Exists || s.standsAlone(r.path) {
			continue
		}
		if file, _ := sidecar.StatFile(osfile.Anywhere, db); file.Exists && !given[db] {
			return fmt.Errorf("%s is part of the database %s; name that instead", r.typed, db)
		}
		s.roots[i].path = db
	}
	return nil
}

// standsAlone reports whether a file with a companion's name is a database of its own, as "travel-journal" may be.
func (s *survey) standsAlone(path string) bool {
	if own, _ := sidecar.StatFile(osfile.Anywhere, path+sidecar.Suffix); own.Exists {
		return true
	}
	file, _ := sidecar.StatFile(osfile.Anywhere, path)
	var head sidecar.Head
	if file.Exists && !s.own().Peek(file.ID, head[:]) {
		if f, err := osfile.Anywhere.Open(path, osfile.Read); err == nil {
			_, _ = f.ReadAt(head[:], 0)
			f.CloseGently()
		}
	}
	return head.IsSQLite()
}

// exclusions are absolute patterns, with slashes.
type exclusions []string

// compileExclusions reads each glob in every way that it could be meant, since excluding too much is harmless:
// as the end of a path, and as a path from the working directory, through a root as it was typed.
func compileExclusions(globs []string, roots []root) (exclusions, error) {
	var patterns exclusions
	for _, glob := range globs {
		clean := filepath.ToSlash(filepath.Clean(glob))
		if glob == "" || !doublestar.ValidatePattern(clean) {
			return nil, fmt.Errorf("bad exclude pattern %q: %w", glob, doublestar.ErrBadPattern)
		}
		patterns = append(patterns, clean, "**/"+clean)
		abs, _ := filepath.Abs(glob)
		for _, r := range roots {
			typed, _ := filepath.Abs(r.typed)
			if rest, below := strings.CutPrefix(abs, typed); below {
				patterns = append(patterns, quoteGlob(r.path)+filepath.ToSlash(rest))
			}
		}
	}
	return patterns, nil
}

func quoteGlob(path string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`).Replace(filepath.ToSlash(path))
}

func (e exclusions) match(path string) bool {
	path = filepath.ToSlash(path)
	return slices.ContainsFunc(e, func(pattern string) bool {
		// A name such as "a[1].db" is also taken to the letter.
		end, anywhere := strings.CutPrefix(pattern, "**")
		return doublestar.MatchUnvalidated(pattern, path) || path == pattern || anywhere && strings.HasSuffix(path, end)
	})
}
