//go:build unix

package promise

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
)

// blocks returns the code under a heading of a page in docs/, and puts ownerdb on the path for it.
func blocks(t *testing.T, page, heading, dir string) []string {
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	return testdb.Recipe(t, "../../../docs/"+page, heading, dir)
}

func save(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	testdb.Must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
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
