package tests

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/internal/test/testproc"
	_ "github.com/ownerdb/ownerdb/ownerdb" // keeps what the Go recipe needs in go.mod
)

// A setup is one recipe of docs/recipes.md, installed, with the official client of its language.
//
// The tests add one thing to each recipe. Given the last argument "stuck", the server writes its pid to the file
// "stuck" in its working folder, ignores TERM and the end of its input, and answers every request with an error.
type setup struct {
	dir     string   // where the client and its servers run
	server  []string // the launch command, without the session's name
	ownerdb []string // the installed command
	client  func() *exec.Cmd
	program string // part of the name of the server's executable
}

const refusal = `"error":{"code":-32603,"message":"stuck"}}`

// inject puts code before the last line that starts with anchor.
func inject(t *testing.T, source, anchor, code string) string {
	at := strings.LastIndex(source, "\n"+anchor)
	if at < 0 {
		t.Fatalf("the recipe has no line %q", anchor)
	}
	return source[:at] + "\n" + code + source[at:]
}

func recipe(t *testing.T, language, data string) []string {
	return testdb.Recipe(t, "../../docs/recipes.md", "An MCP server in "+language, filepath.ToSlash(data))
}

func nodeSource(t *testing.T, data string) string {
	return inject(t, recipe(t, "Node", data)[0], "await server.connect", `if (process.argv.at(-1) === "stuck") {
  (await import("node:fs")).writeFileSync("stuck", String(process.pid));
  process.on("SIGTERM", () => {});
  process.stdin.on("data", (line) => console.log('{"jsonrpc":"2.0","id":%j,%s', JSON.parse(line).id, '`+refusal+`'));
  await new Promise(() => setInterval(() => {}, 1000));
}`)
}

// nodeProject returns a folder with the client, below the installed packages.
func nodeProject(t *testing.T) setup {
	installNode(t)
	dir, err := os.MkdirTemp(in("node"), "project-")
	testdb.Must(t, err)
	client := copyTo(t, dir, "client.mjs")
	return setup{dir: dir, program: "node", client: func() *exec.Cmd { return exec.Command("node", client) }}
}

func nodeSetup(t *testing.T, data string) setup {
	s := nodeProject(t)
	save(t, filepath.Join(s.dir, "package.json"), "{}")
	save(t, filepath.Join(s.dir, "notes", "server.mjs"), nodeSource(t, data))
	save(t, filepath.Join(s.dir, "notes", "package.json"), `{"name": "notes", "version": "1.0.0", "bin": "server.mjs"}`)
	exits(t, 0, command(s.dir, append([]string{"npm", "install", "--install-links", "./notes"}, packed("*.tgz")...)...))
	s.server, s.ownerdb = []string{"npx", "notes"}, []string{"npx", "ownerdb"}
	return s
}

// runSetup is the Node server without the package, behind "ownerdb run".
func runSetup(t *testing.T, data string) setup {
	s := nodeProject(t)
	blocks := recipe(t, "any language", data)
	var launch struct{ Args []string }
	testdb.Must(t, json.Unmarshal([]byte(blocks[0]), &launch))
	source := regexp.MustCompile(`(?s)import \{ gc.*?\n|await gc.*?\n|const claim.*?\}\);\n`).ReplaceAllString(nodeSource(t, data), "")
	source = regexp.MustCompile(`server.server.oninit.*`).ReplaceAllLiteralString(source, blocks[1])
	save(t, filepath.Join(s.dir, "server.mjs"), source)
	s.server = append([]string{in("bin", "ownerdb"+exe)}, launch.Args...)
	return s
}

func pythonSetup(t *testing.T, data string) setup {
	installPython(t)
	dir := t.TempDir()
	save(t, filepath.Join(dir, "server.py"), inject(t, recipe(t, "Python", data)[0], "asyncio.run", `if sys.argv[-1] == "stuck":
    import json, os, pathlib, signal, time
    pathlib.Path("stuck").write_text(str(os.getpid()))
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    for line in sys.stdin:
        print('{"jsonrpc":"2.0","id":%d,`+refusal+`' % json.loads(line)["id"], flush=True)
    time.sleep(600)`))
	client, wheel := copyTo(t, dir, "client.py"), packed("*.whl")[0]
	return setup{
		dir: dir, program: "python", client: func() *exec.Cmd { return exec.Command(python, client) },
		server:  []string{"uvx", "--no-index", "--with", wheel, "python", "server.py"},
		ownerdb: []string{"uvx", "--no-index", "--from", wheel, "ownerdb"},
	}
}

func goSetup(t *testing.T, data string) setup {
	pack(t)
	dir := t.TempDir()
	source := inject(t, recipe(t, "Go", data)[0], "\treturn server.Run", `if os.Args[len(os.Args)-1] == "stuck" {
		os.WriteFile("stuck", fmt.Append(nil, os.Getpid()), 0o644)
		signal.Ignore(syscall.SIGTERM)
		for input, request := json.NewDecoder(os.Stdin), new(struct{ ID int }); input.Decode(request) == nil; {
			fmt.Printf("{\"jsonrpc\":\"2.0\",\"id\":%d,%s\n", request.ID, `+"`"+refusal+"`"+`)
		}
		time.Sleep(time.Hour)
	}`)
	source = inject(t, source, "\t\"time\"", `"encoding/json"; "os/signal"; "syscall"`)
	server := filepath.Join(dir, "server"+exe)
	exits(t, 0, command(".", "go", "build", "-o", server, save(t, filepath.Join(dir, "main.go"), source)))
	return setup{
		dir: dir, program: "server", client: func() *exec.Cmd { return testproc.Command("client") },
		server: []string{server}, ownerdb: []string{in("bin", "ownerdb"+exe)},
	}
}

// goClient is the official MCP client for Go, taking the orders that reports_test.go describes.
func goClient([]string) error {
	ctx := context.Background()
	var session *mcp.ClientSession
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var order []string
		var answer string
		err := json.Unmarshal(lines.Bytes(), &order)
		switch order[0] {
		case "connect":
			transport := &mcp.CommandTransport{Command: command("", order[1:]...), TerminateDuration: 2 * time.Second}
			transport.Command.Stderr = os.Stderr
			session, err = mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(ctx, transport, nil)
		case "note":
			var result *mcp.CallToolResult
			if result, err = session.CallTool(ctx, &mcp.CallToolParams{Name: "note", Arguments: map[string]string{"body": "text"}}); err == nil {
				answer = result.Content[0].(*mcp.TextContent).Text
			}
		default:
			_ = session.Close() // on a loaded machine it reports the TERM that it has sent
		}
		if err != nil {
			fmt.Printf("failed %q\n", err)
		} else {
			fmt.Println("ok", answer)
		}
	}
	return nil
}
