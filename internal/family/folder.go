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
	// Shared says that the folder at the top of the destination may come to hold other users' databases too.
	Shared bool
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
	from, fromErr := osfile.Anywhere.Stat(m.From) // a move that was cut short may have left only companions
	to, err := osfile.Anywhere.Stat(m.To)
	if m.Folders = from.Mode.IsDir(); m.Folders && err == nil && !to.Mode.IsDir() {
		return m, fmt.Errorf("%s is a folder, and %s is not", source, dest)
	}
	if !m.Folders && (to.Mode.IsDir() || os.IsPathSeparator(dest[len(dest)-1])) {
		m.To = filepath.Join(m.To, filepath.Base(m.From))
	}
	if m.From == m.To && fromErr != nil {
		return m, fromErr
	} else if m.From == m.To {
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

// MakeFolders creates the folders that the target of the database at path needs. One that stands for a folder of
// the source gets its user and permissions, as far as this process and its umask allow. Those above it, and a
// shared one that would be another user's, are ordinary folders of the user whose folder they are in.
func (m Mapping) MakeFolders(path string) error {
	return m.makeFolder(filepath.Dir(m.Target(path)), filepath.Dir(path))
}

// makeFolder creates dir, which stands for the folder like, or with "" for none.
func (m Mapping) makeFolder(dir, like string) error {
	if _, err := osfile.Anywhere.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return err
	}
	top, likeAbove := like == "" || !m.Folders || like == m.From, ""
	if !top {
		likeAbove = filepath.Dir(like)
	}
	if err := m.makeFolder(filepath.Dir(dir), likeAbove); err != nil {
		return err
	}
	model, err := osfile.Anywhere.Stat(filepath.Dir(dir))
	if err != nil {
		return err
	}
	perm, user, group := fs.ModePerm, os.Geteuid(), -1
	if user == 0 {
		user, group = int(model.UID), int(model.GID)
	}
	if like != "" {
		if model, err = osfile.Anywhere.Stat(like); err != nil {
			return err
		}
		if !top || !m.Shared || int(model.UID) == user {
			perm, user, group = model.Mode.Perm()|0o700, int(model.UID), int(model.GID)
		}
	}
	if err := os.Mkdir(dir, perm); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_ = os.Lchown(dir, user, group) // the files have permissions of their own
	return osfile.SyncFolder(filepath.Dir(dir))
}

// Narrow returns the permissions at target for the file at path, which info describes. A file that only
// a private folder has kept from other users must not become theirs to read in a public one, or in one of theirs.
func Narrow(info osfile.Info, path, target string) osfile.Info {
	insiders := map[int]bool{0: true, os.Geteuid(): true, int(info.UID): true}
	before := reach(path, func(user int) bool { insiders[user] = true; return true })
	gained := reach(target, func(user int) bool { return insiders[user] }) &^ before
	info.Mode &^= gained * 0o7
	return info
}

// reach returns 0o010 if a group may get as far as path, plus 0o001 if everyone may.
// A folder counts as a barrier only if its user is trusted.
func reach(path string, trusted func(user int) bool) fs.FileMode {
	who := fs.FileMode(0o011)
	for dir := filepath.Dir(path); dir != path; path, dir = dir, filepath.Dir(dir) {
		if info, err := osfile.Anywhere.Stat(dir); err == nil && trusted(int(info.UID)) {
			who &= info.Mode | info.Mode&0o001<<3
		}
	}
	return who
}
