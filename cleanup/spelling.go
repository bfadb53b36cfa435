package cleanup

import (
	"path/filepath"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/osfile"
)

// On macOS and Windows a name can usually be spelled in several ways. A program that opens App.db as app.db
// makes app.db-wal beside it, and those are one family. But a volume may also tell the two apart,
// so spellings count as one name only where the file system shows that they are.

// fold returns what all spellings of a name have in common: neither case nor Unicode normalisation.
func fold(name string) string {
	if !osfile.IgnoresCase {
		return name
	}
	return strings.ToLower(strings.ToUpper(norm.NFC.String(name)))
}

// spellings returns a name in the forms that a bar, which ignores only case, must be raised for.
func spellings(name string) []string {
	if composed, decomposed := norm.NFC.String(name), norm.NFD.String(name); osfile.MacOS && composed != decomposed {
		return []string{name, composed, decomposed}
	}
	return []string{name}
}

func sameFile(dir *osfile.Dir, a, b string) bool {
	info, err := dir.Stat(a)
	same, _ := dir.Names(b, info.ID)
	return err == nil && same
}

// sameFamily reports whether two names of a database lead to the same files.
func sameFamily(dir *osfile.Dir, a, b string) bool {
	for _, suffix := range family.Suffixes() {
		if sameFile(dir, a+suffix, b+suffix) {
			return true
		}
	}
	return false
}

// mergeSpellings joins the families of a directory that are one, under the database file's own spelling.
func mergeSpellings(dir *osfile.Dir, families map[string]family.Set) {
	if !osfile.IgnoresCase {
		return
	}
	chosen := make(map[string]string, len(families))
	for name, seen := range families {
		if other, taken := chosen[fold(name)]; !taken || seen&family.HasDB != 0 || families[other]&family.HasDB == 0 && name < other {
			chosen[fold(name)] = name
		}
	}
	for name, seen := range families {
		if db := chosen[fold(name)]; db != name && seen&family.HasDB == 0 && sameFamily(dir, name, db) {
			families[db] |= seen
			delete(families, name)
		}
	}
}

// A speller spells paths as the walk does, so that a database which is given twice is still visited once.
// It holds, for each directory that it has listed, the names by their folded form.
type speller map[string]map[string][]string

func (s speller) spell(path string) string {
	parent, name := filepath.Dir(path), filepath.Base(path)
	if !osfile.IgnoresCase || parent == path || path == "" {
		return path
	}
	parent = s.spell(parent)
	path = filepath.Join(parent, name)
	spelled := path
	for _, stored := range s.list(parent)[fold(name)] {
		if stored == name {
			return path
		}
		if other := filepath.Join(parent, stored); sameFamily(osfile.Anywhere, path, other) {
			spelled = other
		}
	}
	return spelled
}

func (s speller) list(parent string) map[string][]string {
	if s[parent] != nil {
		return s[parent]
	}
	names, families := map[string][]string{}, map[string]family.Set{}
	if dir, err := osfile.OpenDir(parent); err == nil { // what cannot be listed stays as it was typed
		defer dir.Close()
		for entries, _ := dir.List(); len(entries) > 0; entries, _ = dir.List() {
			for _, entry := range entries {
				db, as := family.Split(entry.Name())
				families[db] |= as
				families[entry.Name()] |= family.HasDB // it may also be a directory, or a database of its own
			}
		}
		mergeSpellings(dir, families)
	}
	for name := range families {
		names[fold(name)] = append(names[fold(name)], name)
	}
	s[parent] = names
	return names
}
