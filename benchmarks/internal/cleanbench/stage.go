//go:build linux

// Package cleanbench measures cleanup against the tools that people use in its place.
package cleanbench

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/ownerdb/ownerdb/benchmarks/internal/race"
	"github.com/ownerdb/ownerdb/internal/claim"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/ownerdb"
)

// A stage is a temporary directory, the command line built as it ships, and the processes that were started.
type stage struct {
	dir, cli string
	children []*exec.Cmd
}

func newStage() (*stage, error) {
	dir, err := os.MkdirTemp("", "ownerdb-bench-")
	if err != nil {
		return nil, err
	}
	s := &stage{dir: dir, cli: filepath.Join(dir, "ownerdb")}
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/ownerdb/ownerdb").Output()
	if err != nil {
		return s, fmt.Errorf("run this from the benchmarks module: %w", err)
	}
	build := exec.Command("go", "build", "-o", s.cli, "./cmd/ownerdb")
	build.Dir, build.Env, build.Stderr = string(root[:len(root)-1]), append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return s, build.Run()
}

// dismiss kills the processes that were started after the first keep.
func (s *stage) dismiss(keep int) {
	for _, child := range s.children[keep:] {
		_ = child.Process.Kill()
		_ = child.Wait()
	}
	s.children = s.children[:keep]
}

func (s *stage) close() {
	if s != nil {
		s.dismiss(0)
		os.RemoveAll(s.dir)
	}
}

// start starts a process that ends with its standard input, so also when this one is killed.
func (s *stage) start(cmd *exec.Cmd) error {
	_, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		s.children = append(s.children, cmd)
	}
	return err
}

// crowd is a part that starts processes with 64 descriptors each. They share its standard input,
// and end when that does.
func crowd(args []string) error {
	n, err := strconv.Atoi(args[0])
	if err != nil {
		return err
	}
	file, err := os.Open(args[1])
	for ; n > 0 && err == nil; n-- {
		cmd := exec.Command("cat")
		cmd.Stdin, cmd.ExtraFiles = os.Stdin, slices.Repeat([]*os.File{file}, 61)
		if err = cmd.Start(); err == nil {
			err = cmd.Process.Release()
		}
	}
	if err != nil {
		return err
	}
	return stay()
}

const partKey = "OWNERDB_BENCH_PART"

var parts = map[string]func(args []string) error{"crowd": crowd, "claim": claimAll, "situation": holdSituation, "judge": judge}

// Play plays the part that this program was started for, if any, and then exits.
func Play() {
	if part := parts[os.Getenv(partKey)]; part != nil {
		if err := part(os.Args[1:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
}

func part(name string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	cmd := exec.Command(self, args...)
	cmd.Env, cmd.Stderr, cmd.Err = append(os.Environ(), partKey+"="+name), os.Stderr, err
	return cmd
}

// hold starts a part and waits until it is ready.
func (s *stage) hold(name string, args ...string) error {
	cmd := part(name, args...)
	out, err := cmd.StdoutPipe()
	if err = errors.Join(err, s.start(cmd)); err == nil && !bufio.NewScanner(out).Scan() {
		err = fmt.Errorf("the part %s did not start", name)
	}
	return err
}

func stay() error {
	fmt.Println("ready")
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

func claimAll(paths []string) error {
	for _, path := range paths {
		if _, err := testdb.Claim(path, "14d", claim.Request{Label: "server"}); err != nil {
			return err
		}
	}
	return stay()
}

// A shape is a tree of databases.
type shape struct {
	name      string
	databases int
	perFolder int // 0: all in one
	unrelated int // other files for each database
	live      int // percent
	// mock databases are only a header and a sidecar, which is quicker for a very large tree.
	mock bool
}

// create makes a database as a server does: it opens it with the driver, writes, and closes it.
func (h shape) create(path, lifetime string) error {
	if h.mock {
		return testdb.Make(path, lifetime)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	db, err := ownerdb.Open(path+"?_synchronous=off&_journal_mode=memory", ownerdb.Options{Label: "server", Lifetime: lifetime})
	if err != nil {
		return err
	}
	_, err = db.Exec("CREATE TABLE t(x)")
	return errors.Join(err, db.Close())
}

// plant makes the tree afresh at dir, on disk, and returns its databases.
func (h shape) plant(dir, lifetime string) (paths []string, err error) {
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	for i := range h.databases {
		folder := dir
		if h.perFolder > 0 {
			for _, digit := range fmt.Sprintf("%04d", i/h.perFolder) {
				folder = filepath.Join(folder, string(digit))
			}
		}
		path := filepath.Join(folder, fmt.Sprintf("session-%08x.db", uint32(i)*2654435761))
		err = h.create(path, lifetime)
		for k := 0; k < h.unrelated && err == nil; k++ {
			err = os.WriteFile(path+"."+strconv.Itoa(k)+".log", make([]byte, 1+(i*h.unrelated+k)*37%3000), 0o644)
		}
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	syscall.Sync()
	return paths, nil
}

// program is a contestant that runs a command, which must exit with one of the codes.
func program(name string, codes []int, args ...string) race.Contestant {
	path, lookErr := exec.LookPath(args[0])
	return race.Contestant{Name: name, Run: race.Each(func() error {
		cmd := exec.Command(path, args[1:]...)
		if err := errors.Join(lookErr, cmd.Run()); cmd.ProcessState == nil || !slices.Contains(codes, cmd.ProcessState.ExitCode()) {
			return fmt.Errorf("%v: %w", args, err)
		}
		return nil
	})}
}
