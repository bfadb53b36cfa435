// Package dsn parses data source names: a file name or a file: URI, then the
// keys of SQLite, mattn/go-sqlite3, modernc.org/sqlite and the engine. Every
// key that starts with an underscore is honoured or refused by name.
package dsn

import (
	"errors"
	"fmt"
	"net/url"
	"runtime"
	"strings"
	"time"

	"github.com/ownerdb/ownerdb/ownerdb/internal/sqltext"
	"github.com/ownerdb/ownerdb/ownerdb/internal/timefmt"
)

const (
	memoryPath = ":memory:"

	defaultBusyTimeout = 5 * time.Second
	defaultCacheSize   = 128
)

// A Config is a parsed data source name.
type Config struct {
	Path        string     // the plain file name; empty for a temporary database
	VFS         string     // the VFS that the name asks for, if any
	Owner       url.Values // the _owner keys, unchecked
	Memory      bool       // the database is in memory
	SharedCache bool       // cache=shared
	ReadOnly    bool       // mode=ro or immutable

	Pragmas          []sqltext.Statement // to run on each new connection, in order
	BusyTimeout      time.Duration
	Begin            string // the statement that starts a transaction
	DeferForeignKeys bool
	Defensive        bool
	QuotedStrings    bool // "text" is a string where it names no column
	CacheSize        int  // compiled statements kept per connection
	Times            timefmt.Codec

	params []param // for SQLite and the VFS
}

type param struct{ key, value string }

// Parse parses a data source name. Its errors name the key at fault, and never
// repeat a value that may be a secret.
func Parse(name string) (*Config, error) {
	path, query, err := split(name)
	if err != nil {
		return nil, err
	}
	if strings.Contains(path, "\x00") {
		return nil, errors.New("the file name contains a NUL byte")
	}
	p := parser{Config: &Config{
		Path:          path,
		Owner:         url.Values{},
		Memory:        path == memoryPath,
		BusyTimeout:   defaultBusyTimeout,
		Begin:         "BEGIN",
		QuotedStrings: true,
		CacheSize:     defaultCacheSize,
	}}
	for pair := range strings.SplitSeq(query, "&") {
		if err := p.pair(pair); err != nil {
			return nil, err
		}
	}
	if err := p.finish(); err != nil {
		return nil, err
	}
	return p.Config, nil
}

// split separates the file name from the query. A plain name is taken
// literally, and a URI as SQLite takes it.
//
// https://sqlite.org/uri.html
func split(name string) (path, query string, err error) {
	uri, ok := strings.CutPrefix(name, "file:")
	if !ok {
		path, query, _ = strings.Cut(name, "?")
		return path, query, nil
	}
	uri, fragment, _ := strings.Cut(uri, "#")
	if strings.ContainsAny(fragment, `/\.?&=`) {
		return "", "", errors.New(`"#" ends a file: URI, and would hide part of this one: write it as %23`)
	}
	path, query, _ = strings.Cut(uri, "?")
	if rest, ok := strings.CutPrefix(path, "//"); ok {
		host, _, _ := strings.Cut(rest, "/")
		if host != "" && host != "localhost" {
			return "", "", fmt.Errorf("the URI names the host %q: write file:relative/path or file:///absolute/path", host)
		}
		path = rest[len(host):]
	}
	path = unescape(path)
	if runtime.GOOS == "windows" && len(path) > 2 && path[0] == '/' && path[2] == ':' {
		path = path[1:] // file:///C:/data
	}
	return path, query, nil
}

// SharedName returns the name by which pools share an in-memory database, or ""
// if the database is the pool's own.
func (c *Config) SharedName() string {
	if c.Memory && c.SharedCache {
		return c.Path
	}
	return ""
}

// URI returns the URI that opens path through the named VFS, with the keys
// that SQLite and the VFS read for themselves.
func (c *Config) URI(path, vfs string) string {
	var uri strings.Builder
	uri.WriteString("file:" + escape(path) + "?vfs=" + escape(vfs))
	for _, p := range c.params {
		uri.WriteString("&" + escape(p.key) + "=" + escape(p.value))
	}
	return uri.String()
}

// escape leaves nothing that SQLite or net/url would read as syntax.
func escape(s string) string {
	return strings.ReplaceAll(url.QueryEscape(s), "+", "%20")
}

// unescape decodes as SQLite does: a plus sign, and a percent sign that starts
// no escape, stand for themselves.
func unescape(s string) string {
	var b strings.Builder
	for i := 0; i < len(s); i++ {
		if s[i] == '%' && i+3 <= len(s) {
			if c, err := url.PathUnescape(s[i : i+3]); err == nil {
				b.WriteString(c)
				i += 2
				continue
			}
		}
		b.WriteByte(s[i])
	}
	return b.String()
}
