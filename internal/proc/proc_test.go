package proc

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ownerdb/ownerdb/internal/test/testproc"
)

func TestMain(m *testing.M) {
	testproc.Main(m, map[string]func([]string) error{"hold": func([]string) error { testproc.Hold(); return nil }})
}

func TestAnIDNamesOneProcess(t *testing.T) {
	child := testproc.Start(t, testproc.Command("hold"))
	child.Expect("ready")
	info, err := Lookup(child.PID())
	if err != nil || info.Parent != os.Getpid() || info.Gone() {
		t.Fatalf("%+v, %v", info, err)
	}
	if !slices.Contains(Descendants(Self().ID), info.ID) || Descendants(ID{}) != nil {
		t.Error("the child must descend from this process, and nothing from no process")
	}
	recycled := ID{info.PID, info.Start - 1}
	if _, err := recycled.Find(); !errors.Is(err, ErrGone) || !recycled.Gone() {
		t.Errorf("an earlier process with the same pid is found: %v", err)
	}
	child.Kill()
	if !info.Gone() {
		t.Error("a killed process is not gone")
	}
}

func TestWrappers(t *testing.T) {
	for line, want := range map[string]bool{
		"npm exec server|": true, "node|/usr/bin/npx|-y|server": true, `C:\node.exe|C:\npm\npx-cli.js`: true,
		"/usr/bin/uv|tool|uvx|server": true, "sh|-c|server": true, "go|run|.": true,
		"node|client.js": false, "bash|client.sh": false, "-zsh": false, "python3|client.py": false, "": false,
	} {
		if got := isWrapper(strings.Split(line, "|")); got != want {
			t.Errorf("isWrapper(%q) = %v", line, got)
		}
	}
}
