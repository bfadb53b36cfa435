package dsn

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/ownerdb/ownerdb/ownerdb/internal/sqltext"
)

var paths = map[string]string{
	"a b#c%20d\né.db?_fk=1":        "a b#c%20d\né.db",
	"file:a%20b%23c%3F+100%.db":    "a b#c?+100%.db",
	"file:///data/a.db?mode=RO":    "/data/a.db",
	"file://localhost/data/a.db":   "/data/a.db",
	"file:a.db?_fk=1#fragment":     "a.db",
	"//server/share/a.db?x=y+z%26": "//server/share/a.db",
	"file::memory:?cache=shared":   ":memory:",
	"?_fk=":                        "",
}

var refusals = map[string]string{
	"a.db?_foreign_key=1":                      `"_foreign_key"`,
	"a.db?_FK=1":                               `"_FK"`,
	"a.db?_fk=maybe":                           `_fk="maybe"`,
	"a.db?_fk=1&_foreign_keys=0":               "_foreign_keys",
	"a.db?_journal=wal%3BDROP+TABLE+t":         "_journal",
	"a.db?_busy_timeout=5s":                    "_busy_timeout",
	"a.db?_sync=4":                             "_sync",
	"a.db?_stmt_cache_size=-1":                 "_stmt_cache_size",
	"a.db?_txlock=concurrent":                  "_txlock",
	"a.db?_loc=Mars/Olympus":                   "_loc",
	"a.db?_timefmt=unix":                       "_timefmt",
	"a.db?_timefmt=sqlite&_time_format=sqlite": "_timefmt",
	"a.db?_auth":                               `"_auth"`,
	"a.db?_auth_pass=hunter2":                  `"_auth_pass"`,
	"a.db?textkey=hunter2":                     `"textkey"`,
	"a.db?_pragma=textkey('hunter2%')":         "%25",
	"a.db?_pragma=foreign_keys(1);ATTACH+x":    "more than one statement",
	"a.db?_defensive=1&_journal=off":           "_defensive",
	"a.db?mode=wo":                             "mode",
	"a.db?vfs=a&vfs=b":                         "vfs",
	"what?.db":                                 "%3F",
	"file:C#/a.db":                             "%23",
	"file:a#b?_fk=1":                           "%23",
	"file://data/a.db":                         `host "data"`,
	"file:a%00.db":                             "NUL",
}

func TestPaths(t *testing.T) {
	for name, want := range paths {
		if c, err := Parse(name); err != nil || c.Path != want {
			t.Errorf("%q: got %+v, %v; want the path %q", name, c, err, want)
		}
	}
}

func TestRefusalsNameTheCauseAndNoSecret(t *testing.T) {
	for name, want := range refusals {
		_, err := Parse(name)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want it to name %s", name, err, want)
		}
	}
}

func TestPragmaOrder(t *testing.T) {
	c, err := Parse("a.db?_query_only=1&_fk=ON&_pragma=journal_mode(wal)&_vacuum=1&_pragma=page_size=512;&_pragma=hexkey('00')")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, p := range c.Pragmas {
		got = append(got, p.PragmaName())
	}
	if want := []string{"hexkey", "page_size", "auto_vacuum", "journal_mode", "foreign_keys", "query_only"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// FuzzParse checks that no name can steer the URI to another file or VFS, or
// get a second statement into a pragma.
func FuzzParse(f *testing.F) {
	for _, names := range []map[string]string{paths, refusals} {
		for name := range names {
			f.Add(name)
		}
	}
	f.Fuzz(func(t *testing.T, name string) {
		c, err := Parse(name)
		if err != nil {
			return
		}
		for _, p := range c.Pragmas {
			if all := sqltext.Split(p.Text); len(all) != 1 || all[0].Kind != sqltext.Pragma {
				t.Fatalf("%q is not one pragma", p.Text)
			}
		}

		uri := c.URI(c.Path, "ours")
		u, err := url.Parse(uri) // as the engine does
		if err != nil {
			t.Fatal(err)
		}
		query, err := url.ParseQuery(u.RawQuery)
		if err != nil || !slices.Equal(query["vfs"], []string{"ours"}) || u.Fragment != "" || u.Host != "" {
			t.Fatalf("%q has lost its VFS: %v", uri, err)
		}
		for key := range query {
			if strings.HasPrefix(key, "_") {
				t.Fatalf("%q passes on %s", uri, key)
			}
		}
		if again, err := Parse(uri); err != nil || again.Path != c.Path && !strings.HasSuffix(c.Path, again.Path) || again.ReadOnly != c.ReadOnly {
			t.Fatalf("%q reads back as %+v, %v", uri, again, err)
		}
		if path, err := url.PathUnescape(u.Opaque); err != nil || path != c.Path {
			t.Fatalf("%q opens %q, not %q", uri, path, c.Path)
		}
	})
}
