package testdb

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// Recipe returns the blocks of code under a heading of a Markdown page, with their data folder moved to dir.
func Recipe(t testing.TB, page, heading, dir string) (code []string) {
	text, err := os.ReadFile(page)
	Must(t, err)
	_, section, _ := strings.Cut(strings.ReplaceAll(string(text), "\r", ""), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, match := range regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(section, -1) {
		if strings.Count(match[1], "/var/") != strings.Count(match[1], "/var/lib/myapp") {
			t.Fatal("a recipe names a folder that the test does not move:", match[1])
		}
		code = append(code, strings.ReplaceAll(match[1], "/var/lib/myapp", dir))
	}
	if code == nil {
		t.Fatal("no code under", heading)
	}
	return code
}
