// Package testproc runs real child processes for tests and talks to them line by line.
//
// A test package lists the parts that its binary can play, and starts them by name:
//
//	func TestMain(m *testing.M) { testproc.Main(m, map[string]func(args []string) error{"owner": own}) }
//
//	child := testproc.Start(t, testproc.Command("owner", path))
//	child.Expect("ready")
//	child.Kill()
package testproc

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	partKey  = "OWNERDB_TEST_PART"
	patience = 2 * time.Minute // only ends a test that has hung
)

// Main plays the part that [Command] asked for, or else runs the tests.
func Main(m interface{ Run() int }, parts map[string]func(args []string) error) {
	name := os.Getenv(partKey)
	if name == "" {
		os.Exit(m.Run())
	}
	if err := parts[name](os.Args[1:]); err != nil {
		fmt.Println("error:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Command returns a command that runs the test binary as the named part.
func Command(part string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		panic(err)
	}
	cmd := exec.Command(self, args...)
	cmd.Env = append(os.Environ(), partKey+"="+part)
	return cmd
}

// Hold is for a part: it prints "ready" and returns when its standard input ends.
func Hold() {
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// A Child is a running process. It is killed when its test ends.
type Child struct {
	Cmd   *exec.Cmd
	t     testing.TB
	stdin *os.File
	lines chan string
	wait  sync.Once
}

// Start starts cmd with pipes for its standard input and output.
// The pipes outlive the process, so its own children can go on using them.
func Start(t testing.TB, cmd *exec.Cmd) *Child {
	t.Helper()
	pipe := func() (r, w *os.File) {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		return r, w
	}
	childIn, stdin := pipe()
	stdout, childOut := pipe()
	defer childIn.Close()
	defer childOut.Close()
	cmd.Stdin, cmd.Stdout = childIn, childOut
	if cmd.Stderr == nil {
		cmd.Stderr = os.Stderr
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	c := &Child{Cmd: cmd, t: t, stdin: stdin, lines: make(chan string, 4096)}
	go func() {
		defer close(c.lines)
		defer stdout.Close()
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			c.lines <- lines.Text()
		}
	}()
	t.Cleanup(func() {
		c.Kill()
		stdin.Close()
	})
	return c
}

// PID returns the process id.
func (c *Child) PID() int { return c.Cmd.Process.Pid }

// Line returns the next line of output, and fails the test if there is none.
func (c *Child) Line() string {
	c.t.Helper()
	line, ok := c.next()
	if !ok {
		c.t.Fatalf("%v ended without the line that was expected", c.Cmd.Args)
	}
	return line
}

// Rest returns the output up to its end.
func (c *Child) Rest() string {
	c.t.Helper()
	var b strings.Builder
	for line, ok := c.next(); ok; line, ok = c.next() {
		b.WriteString(line + "\n")
	}
	return b.String()
}

func (c *Child) next() (string, bool) {
	c.t.Helper()
	select {
	case line, ok := <-c.lines:
		return line, ok
	case <-time.After(patience):
		c.t.Fatalf("%v has hung", c.Cmd.Args)
		return "", false
	}
}

// Expect fails the test unless the next line starts with prefix. It returns the rest of the line.
func (c *Child) Expect(prefix string) string {
	c.t.Helper()
	line := c.Line()
	rest, ok := strings.CutPrefix(line, prefix)
	if !ok {
		c.t.Fatalf("%v said %q, want %q", c.Cmd.Args, line, prefix)
	}
	return strings.TrimSpace(rest)
}

// Send writes a line to the child's standard input.
func (c *Child) Send(line string) {
	c.t.Helper()
	if _, err := fmt.Fprintln(c.stdin, line); err != nil {
		c.t.Fatal(err)
	}
}

// Wait waits for the child and returns its exit code, or -1 if a signal ended it.
func (c *Child) Wait() int {
	c.wait.Do(func() { _ = c.Cmd.Wait() })
	return c.Cmd.ProcessState.ExitCode()
}

// Finish ends the child's standard input, then waits for it.
func (c *Child) Finish() int {
	c.stdin.Close()
	return c.Wait()
}

// Kill sends SIGKILL and waits until the process is gone.
func (c *Child) Kill() {
	_ = c.Cmd.Process.Kill()
	c.Wait()
}
