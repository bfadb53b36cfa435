package cleanup

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

const (
	// workers pay off beyond the number of cores, since removals wait for the disk. This many keep a walk
	// within 64 descriptors: each has a directory, a sidecar and a database open.
	workers = 8
	// chunkSize is how many families a worker takes at a time.
	chunkSize = 256
)

// A folder is an open directory, which closes when its last user is done.
type folder struct {
	*osfile.Dir
	info  osfile.Info
	users atomic.Int32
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

// A target is a name that may be a database.
type target struct {
	at   *folder
	name string
	origin
}

// A task is a directory to list or, with targets, names to visit.
type task struct {
	path     string
	id       osfile.ID
	inPublic bool // its parent is open to all users
	at       *folder
	targets  []target
}

// A walker visits every family below a survey's roots, listing each directory once.
type walker struct {
	*survey
	visit func(target) (Database, bool)
	// enter, if set, is called before a directory is listed. gate marks one whose bar nothing above stands in for.
	enter func(f *folder, gate bool) error

	mu      sync.Mutex
	wake    sync.Cond
	tasks   []task // a stack, so that an open directory is finished before the next is opened
	busy    int
	entered map[osfile.ID]bool
	report  Report
}

func (w *walker) run() *Report {
	w.wake.L, w.entered, w.report.Databases = &w.mu, map[osfile.ID]bool{}, []Database{}
	named := map[string][]target{}
	for _, r := range w.roots {
		switch dir, name := filepath.Split(r.path); {
		case r.missing || w.exclude.match(r.path):
		case r.isDir:
			w.tasks = append(w.tasks, task{path: r.path})
		default:
			named[dir] = append(named[dir], target{name: name, origin: origin{which: sidecar.Everything, named: true}})
		}
	}
	alone := len(w.tasks) == 0 && len(w.roots) <= chunkSize
	for dir, targets := range named {
		w.tasks = append(w.tasks, task{path: filepath.Clean(dir), targets: targets})
	}
	var others sync.WaitGroup
	for i := 1; i < workers && !alone; i++ {
		others.Go(w.work)
	}
	w.work()
	others.Wait()

	sortByPath(w.report.Databases)
	w.report.Databases = slices.CompactFunc(w.report.Databases, func(a, b Database) bool { return a.Path == b.Path })
	slices.SortFunc(w.report.Unreadable, func(a, b Problem) int { return cmp.Compare(a.Path, b.Path) })
	slices.Sort(w.report.OtherFilesystems)
	report := w.report
	return &report
}

// sortByPath sorts indices and then moves each database once, since a Database is large.
func sortByPath(all []Database) {
	from := make([]int32, len(all))
	for i := range from {
		from[i] = int32(i)
	}
	slices.SortFunc(from, func(a, b int32) int { return strings.Compare(all[a].Path, all[b].Path) })
	for i := range from {
		at := int32(i)
		for next := from[at]; next != int32(i); at, next = next, from[next] {
			all[at], all[next], from[at] = all[next], all[at], at
		}
		from[at] = at
	}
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
		err := w.do(next)
		w.mu.Lock()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			w.report.Unreadable = append(w.report.Unreadable, Problem{next.path, err.Error()})
		}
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
	if t.targets == nil {
		if t.targets, more, err = w.list(t); err != nil {
			return err
		}
	}
	for len(t.targets) > chunkSize {
		cut := len(t.targets) - chunkSize
		more = append(more, task{path: t.path, at: t.at.use(), targets: t.targets[cut:]})
		t.targets = t.targets[:cut]
	}
	w.locked(func() { w.tasks = append(w.tasks, more...) })

	for i := 0; i < len(t.targets) && w.ctx.Err() == nil; i++ {
		next := t.targets[i]
		next.at, next.folder = t.at, t.at.info.ID
		for {
			d, listed := w.visit(next)
			if listed {
				w.add(&d)
			}
			if !d.foreign {
				break
			}
			// What has the sidecar's name may be a database itself.
			next.name, next.which, next.named = next.name+sidecar.Suffix, sidecar.Everything, false
		}
	}
	return nil
}

func (w *walker) add(d *Database) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.report.Databases = append(w.report.Databases, *d); w.Progress != nil {
		w.Progress(len(w.report.Databases))
	}
}

func (w *walker) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
	w.wake.Broadcast()
}

// list groups a directory's files into families, and finds its subdirectories.
func (w *walker) list(t task) (targets []target, subdirs []task, err error) {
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
	families := map[string]sidecar.Set{}
	for err == nil && w.ctx.Err() == nil {
		var entries []fs.DirEntry
		entries, err = dir.List()
		for _, entry := range entries {
			if name := entry.Name(); entry.Type()&^fs.ModeIrregular == 0 { // Windows calls a file in the cloud irregular
				db, as := sidecar.Split(name)
				families[db] |= as
			} else if entry.IsDir() {
				subdirs = w.descend(subdirs, dir, name, public)
			}
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	// A name such as "travel-journal" may be a database of its own.
	for db, which := range families {
		for m := sidecar.WAL; m < sidecar.Members; m++ {
			if which.Has(m) && (m == sidecar.Journal || !which.Has(sidecar.DB)) {
				families[m.Name(db)] |= sidecar.HasDB
			}
		}
	}
	targets = make([]target, 0, len(families))
	expected := 0
	for db, which := range families {
		if w.exclude == nil || !w.exclude.match(dir.Join(db)) {
			targets = append(targets, target{name: db, origin: origin{which: which}})
			if which&sidecar.HasSidecar != 0 {
				expected++
			}
		}
	}
	w.locked(func() { w.report.Databases = slices.Grow(w.report.Databases, expected) })
	return targets, subdirs, nil
}

func (w *walker) descend(subdirs []task, dir *folder, name string, public bool) []task {
	path := dir.Join(name)
	switch info, err := dir.Stat(name); {
	case errors.Is(err, fs.ErrNotExist) || w.exclude.match(path):
	case err != nil:
		w.locked(func() { w.report.Unreadable = append(w.report.Unreadable, Problem{path, err.Error()}) })
	case !info.Mode.IsDir():
	case w.oneFilesystem && info.Dev != dir.info.Dev:
		w.locked(func() { w.report.OtherFilesystems = append(w.report.OtherFilesystems, path) })
	default:
		return append(subdirs, task{path: path, id: info.ID, inPublic: public})
	}
	return subdirs
}
