package cleanup

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"unique"

	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/osfile"
)

const (
	// workers pay off beyond the number of cores, since removals wait for the disk. This many keep a walk
	// within 64 descriptors: each has a directory, a sidecar, a database and its companions open.
	workers = 8
	// chunkSize is how many families a worker takes at a time.
	chunkSize = 256
)

// A folder is an open directory, which closes when its last user is done.
type folder struct {
	*osfile.Dir
	info  osfile.Info
	users atomic.Int32

	askAbove   sync.Once // see barred
	clearAbove bool
}

// openFolder opens path, and unless want is zero makes sure that it is the directory seen before:
// a symbolic link slipped in on the way must not lead the walk elsewhere.
func openFolder(path string, want osfile.ID) (*folder, error) {
	dir, err := osfile.OpenDir(path)
	if err != nil {
		return nil, err
	}
	info, err := dir.Self()
	if err == nil && want != (osfile.ID{}) && info.ID != want {
		err = &fs.PathError{Op: "open", Path: path, Err: errors.New("replaced during the search")}
	}
	if err != nil {
		dir.Close()
		return nil, err
	}
	return (&folder{Dir: dir, info: info}).use(), nil
}

func (f *folder) use() *folder {
	f.users.Add(1)
	return f
}

func (f *folder) done() {
	if f.users.Add(-1) == 0 {
		f.Close()
	}
}

func (f *folder) place(name string, seen family.Set, named bool) family.Place {
	return family.Place{Dir: f.Dir, Device: f.info.Dev, Name: name, Seen: seen, Named: named}
}

// A candidate is a name that may be a database, and the names of its family that were seen.
type candidate struct {
	name string
	seen family.Set
}

// A task is a directory to list or, with candidates, names to visit.
type task struct {
	path       string
	id         osfile.ID // zero for a root
	inPublic   bool      // its parent is open to all users
	at         *folder
	candidates []candidate
}

// A visitor judges what is at a place into the entry. It returns the names that look like those of the family's
// members and are something else, so that they are visited too.
type visitor func(e *entry, at *folder, place family.Place) (strangers []string)

// A walker visits every family below a survey's roots once.
type walker struct {
	*survey
	visit visitor
	enter func(f *folder, exposed bool) error
	named map[string]bool // the paths that the caller gave as files

	mu      sync.Mutex
	wake    sync.Cond
	tasks   []task // a stack, so that an open directory is finished before the next is opened
	busy    int
	entered map[osfile.ID]bool
	visited map[string]bool // only the paths that could come up twice
	found   findings
}

// walk visits every family, several at a time. enter, if set, is called before a directory is listed. exposed is
// true for a root, and for a private directory under a public one, where openers ignore a bar that is further up.
func (s *survey) walk(visit visitor, enter func(f *folder, exposed bool) error) *findings {
	w := &walker{
		survey: s, visit: visit, enter: enter,
		named: map[string]bool{}, entered: map[osfile.ID]bool{}, visited: map[string]bool{},
	}
	w.wake.L = &w.mu
	files := map[string][]candidate{}
	for _, r := range s.roots {
		switch dir, name := filepath.Split(r.path); {
		case r.missing || s.exclude.match(r.path):
		case r.isDir:
			w.tasks = append(w.tasks, task{path: r.path})
		default:
			w.named[r.path] = true
			files[dir] = append(files[dir], candidate{name, family.Everything})
		}
	}
	alone := len(w.tasks) == 0 && len(s.roots) <= chunkSize
	for dir, candidates := range files {
		w.tasks = append(w.tasks, task{path: filepath.Clean(dir), candidates: candidates})
	}
	var others sync.WaitGroup
	for i := 1; i < workers && !alone; i++ {
		others.Go(w.work)
	}
	w.work()
	others.Wait()

	slices.SortFunc(w.found.entries, func(a, b *entry) int { return cmp.Compare(a.Path, b.Path) })
	slices.SortFunc(w.found.unreadable, func(a, b Problem) int { return cmp.Compare(a.Path, b.Path) })
	slices.Sort(w.found.otherFilesystems)
	if total := len(w.found.entries); total > 0 {
		s.tell(total)
	}
	return &w.found
}

func (w *walker) work() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.tasks) > 0 || w.busy > 0 {
		if len(w.tasks) == 0 {
			w.wake.Wait()
			continue
		}
		next := w.tasks[len(w.tasks)-1]
		w.tasks = slices.Delete(w.tasks, len(w.tasks)-1, len(w.tasks))
		w.busy++
		w.mu.Unlock()
		if err := w.do(next); err != nil && !errors.Is(err, fs.ErrNotExist) {
			w.cannotSearch(next.path, err)
		}
		w.mu.Lock()
		w.busy--
		w.wake.Broadcast()
	}
}

func (w *walker) do(t task) (err error) {
	if t.at == nil {
		if w.ctx.Err() != nil {
			return nil
		}
		if t.at, err = openFolder(t.path, t.id); err != nil {
			return err
		}
	}
	defer t.at.done()
	var more []task
	if t.candidates == nil {
		if t.candidates, more, err = w.list(t); err != nil {
			return err
		}
	}
	for len(t.candidates) > chunkSize {
		cut := len(t.candidates) - chunkSize
		more = append(more, task{path: t.path, at: t.at.use(), candidates: t.candidates[cut:]})
		t.candidates = t.candidates[:cut]
	}
	w.locked(func() {
		w.tasks = append(w.tasks, more...)
		w.wake.Broadcast()
	})
	e, id := new(entry), unique.Make(t.at.info.ID)
	for queue := slices.Clip(t.candidates); len(queue) > 0 && w.ctx.Err() == nil; queue = queue[1:] {
		c := queue[0]
		named, first := w.admit(t.at, c.name)
		if !first {
			continue
		}
		*e = entry{folder: id, named: named}
		for _, name := range w.visit(e, t.at, t.at.place(c.name, c.seen, named)) {
			if w.below(t.at.Join(name)) {
				queue = append(queue, candidate{name, family.Everything})
			}
		}
		if e.Action != "" {
			w.add(e)
			e = new(entry)
		}
	}
	return nil
}

// admit reports whether the caller has named the path, and whether this is its first visit.
func (w *walker) admit(at *folder, name string) (named, first bool) {
	named = len(w.named) > 0 && w.named[at.Join(name)]
	if _, as := family.Split(name); as == family.HasDB && !named {
		return false, true
	}
	w.locked(func() {
		first = !w.visited[at.Join(name)]
		w.visited[at.Join(name)] = true
	})
	return named, first
}

func (w *walker) add(e *entry) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.found.entries = append(w.found.entries, e)
	w.tell(len(w.found.entries))
}

// tell reports progress.
func (s *survey) tell(databases int) {
	if s.Progress != nil {
		s.Progress(databases)
	}
}

func (w *walker) cannotSearch(path string, err error) {
	w.locked(func() { w.found.unreadable = append(w.found.unreadable, Problem{path, pathBytes(path), err.Error()}) })
}

func (w *walker) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

// list groups a directory's files into families, and finds its subdirectories.
func (w *walker) list(t task) (candidates []candidate, subdirs []task, err error) {
	dir, again := t.at, false
	w.locked(func() {
		again = w.entered[dir.info.ID]
		w.entered[dir.info.ID] = true
	})
	if again {
		return nil, nil, nil
	}
	public := dir.info.Mode&0o005 == 0o005
	if w.enter != nil {
		if err := w.enter(dir, t.id == osfile.ID{} || t.inPublic && !public); err != nil {
			return nil, nil, err
		}
	}
	var families map[string]family.Set
	for err == nil && w.ctx.Err() == nil {
		var entries []fs.DirEntry
		if entries, err = dir.List(); families == nil {
			families = make(map[string]family.Set, len(entries))
		}
		for _, entry := range entries {
			if name := entry.Name(); family.IsDraft(name) && entry.Type().IsRegular() {
				w.locked(func() { w.found.drafts = append(w.found.drafts, dir.Join(name)) })
			} else if entry.Type()&^fs.ModeIrregular == 0 { // Windows calls a file in the cloud irregular
				db, as := family.Split(name)
				families[db] |= as
			} else if entry.IsDir() {
				subdirs = w.descend(subdirs, dir, name, public)
			}
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	mergeSpellings(dir.Dir, families)
	candidates = make([]candidate, 0, len(families))
	for db, seen := range families {
		if _, as := family.Split(db); as != family.HasDB {
			seen = family.Everything // its own file was counted with another family
		}
		candidates = append(candidates, candidate{db, seen})
	}
	return candidates, subdirs, nil
}

func (w *walker) descend(subdirs []task, dir *folder, name string, public bool) []task {
	path := dir.Join(name)
	switch info, err := dir.Stat(name); {
	case errors.Is(err, fs.ErrNotExist) || w.exclude.match(path):
	case err != nil:
		w.cannotSearch(path, err)
	case !info.Mode.IsDir():
	case w.oneFilesystem && info.Dev != dir.info.Dev:
		w.locked(func() { w.found.otherFilesystems = append(w.found.otherFilesystems, path) })
	default:
		return append(subdirs, task{path: path, id: info.ID, inPublic: public})
	}
	return subdirs
}
