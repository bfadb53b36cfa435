package ownerdb

import (
	"errors"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/fts5"
	"github.com/ncruces/go-sqlite3/ext/rtree"

	"github.com/ownerdb/ownerdb/ownerdb/internal/sqltext"
)

// extensions are loaded when a connection first needs them: loading takes
// about as long as opening the connection does.
var extensions = [...]struct {
	words    []string // in the name of each of its modules and functions; the first is a module
	register func(*sqlite3.Conn) error
}{
	{[]string{"fts5"}, fts5.Register},
	{[]string{"rtree", "geopoly"}, rtree.Register},
}

// modulePragmas pass over a virtual table whose module is missing, or report
// on the modules themselves.
var modulePragmas = []string{"integrity_check", "quick_check", "table_list", "module_list", "function_list"}

// loadExtensionsFor loads ahead of a statement that would miss an extension
// silently, or too late to be started again.
func (c *conn) loadExtensionsFor(source sqltext.Statement) error {
	var needed bool
	switch source.Kind {
	case sqltext.Pragma:
		needed = slices.Contains(modulePragmas, source.PragmaName())
	case sqltext.Data:
		needed = containsFold(source.Text, "pragma_")
	case sqltext.Other:
		needed = containsFold(source.Text, "virtual") || containsFold(source.Text, "alter") || containsFold(source.Text, "pragma_")
	}
	if !needed {
		return nil
	}
	return c.loadExtensions()
}

// containsFold reports whether s has, in any case, a word of lower-case ASCII.
func containsFold(s, word string) bool {
	for i := 0; i+len(word) <= len(s); i++ {
		if s[i]|0x20 == word[0] && strings.EqualFold(s[i:i+len(word)], word) {
			return true
		}
	}
	return false
}

// loadMissing loads the extension for want of which a statement failed with
// err, and reports whether there was one.
func (c *conn) loadMissing(err error) bool {
	if !errors.Is(err, sqlite3.ERROR) {
		return false
	}
	message := strings.ToLower(err.Error())
	for i, extension := range extensions {
		for _, word := range extension.words {
			for _, complaint := range []string{"no such module: ", "no such function: ", "unknown function: "} {
				if !c.loaded[i] && strings.Contains(message, complaint+word) {
					return c.load(i) == nil
				}
			}
		}
	}
	return false
}

// hasModules reports whether the connection has a module for virtual tables, other than those built in, which keep no tables.
func (c *conn) hasModules() bool {
	if slices.Contains(c.loaded[:], true) {
		return true
	}
	set := c.settings()
	if !set.modulesKnown {
		names, err := c.ask("PRAGMA module_list")
		set.modulesKnown = err == nil
		set.ownModules = err != nil || slices.ContainsFunc(names, func(name string) bool {
			return name != "generate_series" && !strings.HasPrefix(name, "json") && !strings.HasPrefix(name, "pragma_")
		})
	}
	return set.ownModules
}

func (c *conn) loadExtensions() error {
	for i := range extensions {
		if err := c.load(i); err != nil {
			return err
		}
	}
	return nil
}

// load loads extension i, unless the program has: loading FTS5 again would
// lose its tokenizers.
func (c *conn) load(i int) error {
	if c.loaded[i] {
		return nil
	}
	modules, err := c.ask("PRAGMA module_list")
	if err == nil && !slices.Contains(modules, extensions[i].words[0]) {
		err = extensions[i].register(c.engine)
	}
	c.loaded[i] = err == nil
	return err
}
