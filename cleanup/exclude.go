package cleanup

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// exclusions are absolute patterns, with slashes, and folded.
type exclusions []string

// compileExclusions reads each glob in every way that it could be meant, since excluding too much is harmless:
// as the end of a path, and as a path from the working directory, through any link or a root as it was typed.
func compileExclusions(globs []string, roots []root) (exclusions, error) {
	var patterns exclusions
	for _, glob := range globs {
		clean := filepath.ToSlash(filepath.Clean(glob))
		if glob == "" || !doublestar.ValidatePattern(clean) {
			return nil, fmt.Errorf("bad exclude pattern %q: %w", glob, doublestar.ErrBadPattern)
		}
		patterns = append(patterns, fold(clean), "**/"+fold(clean))
		abs, _ := filepath.Abs(glob)
		patterns = append(patterns, withoutLinks(abs)...)
		for _, r := range roots {
			typed, _ := filepath.Abs(r.typed)
			if rest, below := strings.CutPrefix(fold(abs), fold(typed)); below {
				patterns = append(patterns, quoteGlob(fold(r.path))+filepath.ToSlash(rest))
			}
		}
	}
	return patterns, nil
}

// withoutLinks returns a pattern for each leading part of an absolute glob that can be resolved as a path.
// The walk knows files only by their resolved paths.
func withoutLinks(glob string) (patterns []string) {
	for lead := glob; ; lead = filepath.Dir(lead) {
		if resolved, err := osfile.Resolve(lead); err == nil {
			folder := strings.TrimSuffix(quoteGlob(fold(resolved)), "/")
			rest := strings.TrimPrefix(filepath.ToSlash(fold(glob[len(lead):])), "/")
			patterns = append(patterns, strings.TrimSuffix(folder+"/"+rest, "/"))
		}
		if lead == filepath.Dir(lead) {
			return patterns
		}
	}
}

func quoteGlob(path string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`).Replace(filepath.ToSlash(path))
}

func (e exclusions) match(path string) bool {
	if len(e) == 0 {
		return false
	}
	path = fold(filepath.ToSlash(path))
	return slices.ContainsFunc(e, func(pattern string) bool {
		// A name such as "a[1].db" is also taken to the letter.
		end, anywhere := strings.CutPrefix(pattern, "**")
		return doublestar.MatchUnvalidated(pattern, path) || path == pattern || anywhere && strings.HasSuffix(path, end)
	})
}

// matchFamily reports whether any of the family's files is excluded.
func (e exclusions) matchFamily(f *family.Family) bool {
	if len(e) == 0 {
		return false
	}
	db := f.Dir.Join(f.Name)
	for m := range family.Members {
		if (m == family.DB || f.Files[m].Exists) && e.match(m.Name(db)) {
			return true
		}
	}
	return f.Sidecar.Content > sidecar.Foreign && e.match(db+sidecar.Suffix)
}
