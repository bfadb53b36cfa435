package family

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ownerdb/ownerdb/internal/osfile"
)

// A Mapping says where the databases at or below one path go.
type Mapping struct {
	From, To string // without symbolic links; two files or two folders
	Folders  bool
}

// Map reads a source and a destination as a person means them. A folder's databases keep their paths below it.
// One database goes into dest if that is a folder or ends like one, and otherwise gets that name.
// It creates nothing.
func Map(source, dest string) (m Mapping, err error) {
	if source == "" || dest == "" {
		return m, errors.New("a path is empty")
	}
	if m.From, err = osfile.Resolve(source); err != nil {
		return m, fmt.Errorf("%s: %w", source, err)
	}
	if m.To, err = ResolveNew(dest); err != nil {
		return m, err
	}
	from, _ := osfile.Anywhere.Stat(m.From)
	to, err := osfile.Anywhere.Stat(m.To)
	if m.Folders = from.Mode.IsDir(); m.Folders && err == nil && !to.Mode.IsDir() {
		return m, fmt.Errorf("%s is a folder, and %s is not", source, dest)
	}
	if !m.Folders && (to.Mode.IsDir() || os.IsPathSeparator(dest[len(dest)-1])) {
		m.To = filepath.Join(m.To, filepath.Base(m.From))
	}
	if m.From == m.To {
		return m, fmt.Errorf("%s and %s are the same place", source, dest)
	}
	if _, as := Split(filepath.Base(m.To)); !m.Folders && (as&(HasSidecar|HasAside) != 0 || IsDraft(m.To)) {
		return m, fmt.Errorf("%s is a name that ownerdb keeps for its own files", dest)
	}
	return m, nil
}

// ResolveNew is [osfile.Resolve] for a path of which any number of last elements need not exist.
func ResolveNew(path string) (string, error) {
	resolved, err := osfile.Resolve(path)
	dir, name := filepath.Split(strings.TrimRight(filepath.FromSlash(path), string(filepath.Separator)))
	if errors.Is(err, fs.ErrNotExist) && name != "" && name != "." {
		if resolved, err = ResolveNew(cmp.Or(dir, ".")); err == nil {
			return filepath.Join(resolved, name), nil
		}
	}
	return resolved, err
}

// Within reports whether path is the folder dir or lies below it. Both are resolved.
func Within(path, dir string) bool {
	const slash = string(filepath.Separator)
	return strings.HasPrefix(path+slash, strings.TrimSuffix(dir, slash)+slash)
}

// Target returns where the database at path goes.
func (m Mapping) Target(path string) string {
	if !m.Folders {
		return m.To
	}
	return filepath.Join(m.To, strings.TrimPrefix(path, m.From))
}

// MakeFolders creates the folders that the target of the database at path needs. Each gets the user and
// permissions of the folder that it stands for, as far as this process and its umask allow.
func (m Mapping) MakeFolders(path string) error {
	top := m.From
	if !m.Folders {
		top = filepath.Dir(top)
	}
	return makeFolder(filepath.Dir(m.Target(path)), filepath.Dir(path), top)
}

func makeFolder(dir, like, top string) error {
	if _, err := osfile.Anywhere.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return err
	}
	above := filepath.Dir(like)
	if like == top {
		above = top
	}
	model, err := osfile.Anywhere.Stat(like)
	if err == nil {
		err = makeFolder(filepath.Dir(dir), above, top)
	}
	if err != nil {
		return err
	}
	perm := model.Mode.Perm() | 0o700
	if err := os.Mkdir(dir, perm); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_ = os.Lchown(dir, int(model.UID), int(model.GID)) // the files have permissions of their own
	return osfile.SyncFolder(filepath.Dir(dir))
}

// Narrow returns the permissions for a copy at target of the file at path, which info describes. A file that
// only a private folder has kept from other users must not become theirs to read in a public one.
func Narrow(info osfile.Info, path, target string) osfile.Info {
	gained := reach(target) &^ reach(path)
	info.Mode &^= gained * 0o7
	return info
}

// reach returns 0o010 if a group may get as far as path, plus 0o001 if everyone may.
func reach(path string) fs.FileMode {
	who := fs.FileMode(0o011)
	for dir := filepath.Dir(path); dir != path && who != 0; path, dir = dir, filepath.Dir(dir) {
		if info, err := osfile.Anywhere.Stat(dir); err == nil {
			who &= info.Mode | info.Mode&0o001<<3
		}
	}
	return who
}
