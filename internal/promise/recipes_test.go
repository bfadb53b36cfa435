//go:build unix

package promise

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/testdb"
	"github.com/ownerdb/ownerdb/internal/testproc"
)

// blocks returns the code under a heading of a page in docs/, with its data folder moved to dir.
func blocks(t *testing.T, page, heading, dir string) (code []string) {
	text, err := os.ReadFile("../../docs/" + page)
	testdb.Must(t, err)
	_, section, found := strings.Cut(string(text), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, match := range regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(section, -1) {
		block := strings.ReplaceAll(match[1], "/var/lib/myapp", dir)
		if strings.Count(match[1], "/var/") != strings.Count(match[1], "/var/lib/myapp") {
			t.Fatal("a recipe names a folder that the test does not move:", block)
		}
		code = append(code, block)
	}
	if !found || code == nil {
		t.Fatal("no code under", heading)
	}
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	return code
}

func save(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	testdb.Must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func TestRecipeGoServer(t *testing.T) {
	dir, db := newDB(t)
	start(t, owner(db+ephemeral))
	source, server := save(t, "main.go", blocks(t, "recipes.md", "A Go server that sweeps at start-up", dir)[0]), filepath.Join(t.TempDir(), "server")
	exits(t, 0, exec.Command("go", "build", "-o", server, source))
	wantText(t, exits(t, 0, exec.Command(server)), "swept 0")
	wantText(t, exits(t, 0, exec.Command(server)), "swept 1")
	if files := testdb.Files(t, dir); len(files) != 6 {
		t.Fatal(files)
	}
}

func TestRecipeShellUninstaller(t *testing.T) {
	parent := testdb.Dir(t)
	dir := filepath.Join(parent, "myapp")
	script := save(t, "uninstall", blocks(t, "recipes.md", "A shell uninstaller", dir)[0])
	testdb.Must(t, os.Mkdir(dir, 0o755))
	server := start(t, owner(filepath.Join(dir, "a.db")))
	wantText(t, exits(t, 3, exec.Command("sh", script)), pid(server))
	server.Kill()
	for range 2 {
		wantText(t, exits(t, 0, exec.Command("sh", script)), "gone")
		wantFiles(t, parent, "")
	}
}

func TestRecipePrerm(t *testing.T) {
	dir, db := newDB(t)
	script := save(t, "prerm", blocks(t, "recipes.md", "A Debian prerm", dir)[0])
	server := start(t, owner(db))
	exits(t, 0, exec.Command("sh", script, "upgrade"))
	wantText(t, exits(t, 1, exec.Command("sh", script, "remove")), pid(server))
	server.Kill()
	exits(t, 0, exec.Command("sh", script, "remove"))
}

func TestRecipeTimer(t *testing.T) {
	dir, db := newDB(t)
	_, line, _ := strings.Cut(blocks(t, "recipes.md", "A systemd timer", dir)[0], "ExecStart=")
	closed(t, db)
	testdb.Must(t, testdb.Age(db, year))
	start(t, owner(filepath.Join(dir, "live.db")))
	args := strings.Fields(line)
	exits(t, 0, exec.Command(args[0], args[1:]...))
	wantFiles(t, dir, "live.db live.db-owner")
}

func TestRecipeStdioServers(t *testing.T) {
	for _, language := range []string{"Python", "Node"} {
		t.Run(language, func(t *testing.T) {
			dir := testdb.Dir(t)
			code := blocks(t, "recipes.md", "A "+language+" stdio server", dir)
			var launch struct {
				Command string
				Args    []string
			}
			testdb.Must(t, json.Unmarshal([]byte(code[0]), &launch))
			need(t, launch.Args[len(launch.Args)-2])
			if language == "Node" && exec.Command("node", "-e", `require("node:sqlite")`).Run() != nil {
				t.Skip("this Node has no node:sqlite")
			}
			folder := filepath.Dir(save(t, launch.Args[len(launch.Args)-1], code[1]))
			server := func() *exec.Cmd {
				cmd := exec.Command(launch.Command, launch.Args...)
				cmd.Dir, cmd.Env = folder, append(os.Environ(), "TMPDIR="+folder)
				return cmd
			}
			first := testproc.Start(t, server())
			ask(first, "hello")
			awaitOwner(t, filepath.Join(dir, "notes.db"), func(h cleanup.Holder) bool { return h.Status == cleanup.Ready })
			exits(t, 0, sweepAll(dir))
			wantText(t, exits(t, 3, server()), "notes (pid", "ready")
			ask(first, "a note")
			if code := first.Finish(); code != 0 {
				t.Fatal("exit code", code)
			}
			if notes := ask(testproc.Start(t, server()), "hello"); notes != "1" {
				t.Fatal(notes)
			}
		})
	}
}

func TestProtocolPagesPinHolds(t *testing.T) {
	if runtime.GOOS != "linux" || !strings.HasSuffix(runtime.GOARCH, "64") {
		t.Skip("the sample is for 64-bit Linux")
	}
	need(t, "python3")
	dir, db := newDB(t)
	pin := func() *exec.Cmd {
		return exec.Command("python3", "-c", blocks(t, "protocol.md", "Claim", dir)[0]+"import sys; pin(sys.argv[1]); print('ready', flush=True); input()", db)
	}
	closed(t, db)
	holder := start(t, pin())
	wantOwners(t, db, holder)
	holder.Kill()
	guard, err := cleanup.Fence(t.Context(), []string{db}, cleanup.CheckOptions{})
	testdb.Must(t, err)
	defer guard.Release()
	wantText(t, exits(t, 1, pin()), "BlockingIOError")
}
