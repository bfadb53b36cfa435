package proxy

import (
	"regexp"
	"strings"
	"testing"
)

func TestDefaultLabel(t *testing.T) {
	for line, want := range map[string]string{
		"/usr/bin/sqlite3 a.db":             `sqlite3`,
		"python3.12 -u /srv/server.py x.py": `python3.12 server.py`,
		"node.exe --token=a.js index.js":    `node.exe index.js`,
		"sh -c secret":                      `sh #[0-9a-f]{4}`,
		"python3":                           `python3`,
	} {
		if got := DefaultLabel(strings.Fields(line)); !regexp.MustCompile("^" + want + "$").MatchString(got) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}
