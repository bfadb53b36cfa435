package cleanup

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/osfile"
)

// findTrash checks the trash folder, and keeps the walk out of it.
func (c *collector) findTrash() (err error) {
	if c.options.Trash == "" {
		return nil
	}
	if c.trash, err = family.ResolveNew(c.options.Trash); err != nil {
		return fmt.Errorf("the trash %s: %w", c.options.Trash, err)
	}
	if info, err := osfile.Anywhere.Stat(c.trash); err == nil && !info.Mode.IsDir() {
		return fmt.Errorf("the trash %s is no folder", c.options.Trash)
	}
	for _, r := range c.roots {
		if !r.missing && family.Within(r.path, c.trash) {
			return fmt.Errorf("%s is in the trash %s; the trash is emptied by a gc that has none", r.typed, c.options.Trash)
		}
	}
	c.exclude = append(c.exclude, quoteGlob(fold(c.trash)))
	return nil
}

// trashFor maps the first root that has the database to the trash.
func (c *collector) trashFor(path string) family.Mapping {
	for _, r := range c.roots {
		if r.isDir && family.Within(path, r.path) {
			return family.Mapping{From: r.path, To: c.trash, Folders: true, Shared: true}
		}
	}
	return family.Mapping{From: path, To: filepath.Join(c.trash, filepath.Base(path)), Shared: true}
}

// planTrash says where the databases that are due would go.
func (c *collector) planTrash(entries []*entry) {
	for _, e := range entries {
		if c.trash != "" && e.Action == WouldRemove && e.isDatabase {
			e.To = c.trashFor(e.Path).Target(e.Path)
		}
	}
}

// putInTrash moves a database to the trash. If an earlier one has its name there, it gets the time in its own.
func (c *collector) putInTrash(e *entry, locked *family.Locked) {
	mapping := c.trashFor(e.Path)
	target := mapping.Target(e.Path)
	dest := family.Destination{Path: target, Header: family.IntoTrash, Progress: c.copied}
	err := mapping.MakeFolders(e.Path)
	if err == nil {
		err = locked.Move(c.ctx, dest)
	}
	const tries = 3 // two roots can each have a database of that name
	for try := 0; try < tries && errors.Is(err, fs.ErrExist); try++ {
		ext := filepath.Ext(target)
		dest.Path = strings.TrimSuffix(target, ext) + "." + timeInName() + ext
		err = locked.Move(c.ctx, dest)
	}
	e.moved(dest.Path, err)
}

func timeInName() string { return time.Now().UTC().Format("20060102T150405.000") }

// discardDrafts removes the unfinished copies that a killed backup, move or restore has left.
func (s *survey) discardDrafts(found *findings) {
	for _, path := range found.drafts {
		if !s.exclude.match(path) {
			_ = family.DiscardAbandoned(path) // one that stays is tried again next time
		}
	}
}
