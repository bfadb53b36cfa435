// Package tests builds the npm packages and the wheel, installs them outside the checkout, and uses them there.
package tests

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/internal/test/testproc"
)

var (
	// root holds the packages, the binary in "bin", and an installation of each client.
	root string

	exe, python, scripts = "", "python3", "bin"
)

func TestMain(m *testing.M) {
	if runtime.GOOS == "windows" {
		exe, python, scripts = ".exe", "python", "Scripts"
	}
	testproc.Main(installing{m}, map[string]func([]string) error{"client": goClient})
}

// installing runs the tests in an environment where npm and uv use no network, and no cache but their own.
type installing struct{ *testing.M }

func (m installing) Run() int {
	var err error
	if root, err = os.MkdirTemp("", "ownerdb-clients-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(root)
	for key, value := range map[string]string{
		"npm_config_offline": "true", "npm_config_audit": "false", "npm_config_update_notifier": "false",
		"npm_config_cache": in("npm-cache"), "UV_OFFLINE": "1", "UV_NO_CONFIG": "1", "UV_CACHE_DIR": in("uv-cache"),
		"UV_TOOL_DIR": in("uv-tools"), "PYTHONDONTWRITEBYTECODE": "1", "PYTHONPATH": in("site"), "OWNERDB_BINARY": "",
	} {
		os.Setenv(key, value)
	}
	return m.M.Run()
}

func in(names ...string) string { return filepath.Join(root, filepath.Join(names...)) }

func command(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = dir
	return cmd
}

// exits runs a command, wants an exit code, and returns all that it printed.
func exits(t *testing.T, code int, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		t.Fatalf("%v: %v, want exit code %d\n%s", cmd.Args, err, code, out)
	}
	return strings.TrimSpace(string(out))
}

// need skips the test unless the command works.
func need(t *testing.T, what string, args ...string) {
	t.Helper()
	if err := command("..", args...).Run(); err != nil {
		testproc.Skip(t, fmt.Sprintf("needs %s: %v", what, err))
	}
}

// once makes a step that all tests share. If it fails or skips, the next test tries again, and does the same.
func once(step func(t *testing.T)) func(t *testing.T) {
	var mu sync.Mutex
	var done bool
	return func(t *testing.T) {
		mu.Lock()
		defer mu.Unlock()
		if !done {
			step(t)
			done = true
		}
	}
}

var pack = once(func(t *testing.T) {
	binary := in("bin", "ownerdb"+exe)
	exits(t, 0, command("../..", "go", "build", "-o", binary, "./cmd/ownerdb"))
	exits(t, 0, command("..", "go", "run", "./pack", "v0.0.1", root, fmt.Sprintf("%s/%s=%s", runtime.GOOS, runtime.GOARCH, binary)))
})

func packed(pattern string) []string {
	names, _ := filepath.Glob(in(pattern))
	return names
}

// installNode installs the packages in the project "node". Other packages are found above it, in the checkout's.
var installNode = once(func(t *testing.T) {
	need(t, "Node, and npm ci in clients", "node", "-e", `require("better-sqlite3")(":memory:")`)
	pack(t)
	modules, err := filepath.Abs("../node_modules")
	testdb.Must(t, err)
	testdb.Must(t, os.Symlink(modules, in("node_modules")))
	save(t, in("node", "package.json"), "{}")
	exits(t, 0, command(in("node"), append([]string{"npm", "install"}, packed("*.tgz")...)...))
})

// installPython installs the wheel in the environment "python". Every environment finds mcp where this Python has it.
var installPython = once(func(t *testing.T) {
	need(t, "uv", "uv", "--version")
	need(t, "Python with mcp", python, "-c", "import mcp")
	pack(t)
	ask := func(code string) string { return exits(t, 0, command(root, python, "-c", code)) }
	os.Setenv("UV_PYTHON", ask("import sys; print(sys.executable)"))
	site, _ := json.Marshal(ask("import mcp, os; print(os.path.dirname(mcp.__path__[0]))"))
	save(t, in("site", "sitecustomize.py"), fmt.Sprintf("import site; site.addsitedir(%s)", site))
	exits(t, 0, command(root, "uv", "venv", "python"))
	exits(t, 0, command(root, "uv", "pip", "install", "--python", "python/"+scripts+"/python"+exe, "--no-index", packed("*.whl")[0]))
})

func save(t *testing.T, path, content string) string {
	t.Helper()
	testdb.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	testdb.Must(t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

// copyTo copies a file of the checkout into a folder, and returns the copy.
func copyTo(t *testing.T, dir, source string) string {
	t.Helper()
	content, err := os.ReadFile(source)
	testdb.Must(t, err)
	return save(t, filepath.Join(dir, filepath.Base(source)), string(content))
}

func TestNodeClient(t *testing.T) {
	t.Parallel()
	installNode(t)
	t.Log(exits(t, 0, command(in("node"), "node", "--test", copyTo(t, in("node"), "../node/test/ownerdb.test.mjs"))))
}

func TestPythonClient(t *testing.T) {
	t.Parallel()
	installPython(t)
	tests := copyTo(t, in("python"), "../python/tests/test_ownerdb.py")
	t.Log(exits(t, 0, command(root, in("python", scripts, "python"+exe), tests)))
}

func TestNodeWithoutItsBinaryNamesThePackage(t *testing.T) {
	t.Parallel()
	installNode(t)
	dir := t.TempDir()
	save(t, filepath.Join(dir, "package.json"), "{}")
	exits(t, 0, command(dir, "npm", "install", in("ownerdb-0.0.1.tgz")))
	wantText(t, exits(t, 1, command(dir, "npx", "ownerdb", "--version")), "install the package ownerdb-")
}

// No signal from inside a container can end its first process.
func TestFirstProcessOfAContainerIsStopped(t *testing.T) {
	t.Parallel()
	container := []string{"unshare", "--map-root-user", "--pid", "--kill-child", "--mount-proc"}
	need(t, "a pid namespace", append(container, "true")...)
	installNode(t)
	installPython(t)
	for name, program := range map[string][]string{
		"Node":   {"node", "-e", `require("ownerdb").own(process.argv[1], {readyWithin: 1}); setTimeout(() => {}, 60_000)`},
		"Python": {in("python", scripts, "python"), "-c", "import ownerdb, sys, time; ownerdb.own(sys.argv[1], ready_within=0.001); time.sleep(60)"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			args := slices.Concat(container, program, []string{filepath.Join(testdb.Dir(t), "a.db")})
			wantText(t, exits(t, 137, command(in("node"), args...)), "never reported readiness")
		})
	}
}

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Fatalf("no %q in:\n%s", want, got)
		}
	}
}
