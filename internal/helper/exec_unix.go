//go:build unix

package helper

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ownerdb/ownerdb/internal/proc"
	"github.com/ownerdb/ownerdb/internal/proxy"
	"github.com/ownerdb/ownerdb/owner"
)

// CanExec reports whether [Exec] can be used. The first process of a container cannot: when it ends the helper is
// killed with it, and no helper may signal it.
func CanExec() bool { return os.Getpid() != 1 }

// Exec makes this process the owner of the database at path, through a helper, and then replaces it with the
// command. So whatever is sent to this process reaches the command itself. It returns only if it fails.
// The options are a client's.
func Exec(path string, command *exec.Cmd, options map[string]any) error {
	if command.Err != nil {
		return command.Err
	}
	if !filepath.IsAbs(path) {
		dir, err := os.Getwd()
		if err != nil {
			return err
		}
		path = dir + "/" + path
	}
	socket, middle, err := start(filepath.Base(command.Path))
	if err != nil {
		return fmt.Errorf("cannot start the helper process: %w", err)
	}
	defer socket.Close()
	program, _ := filepath.Abs(command.Path)
	answer, err := ask(socket, request{Op: "own", Path: []byte(path), Options: options, Program: program})
	reap(middle) // only now, so that its end and the helper's start overlap
	if err != nil {
		return err
	}
	if answer.ReadyFile != "" {
		os.Setenv(proxy.ReadyFileKey, answer.ReadyFile)
	}
	err = syscall.Exec(command.Path, command.Args, os.Environ())
	_, _ = ask(socket, request{Op: "abandon"}) // or else it is released when this process ends
	return &os.PathError{Op: "exec", Path: command.Path, Err: err}
}

// start starts a helper through a process in the middle. It returns that process, and the socket that is the
// helper's input and output.
func start(name string) (socket *os.File, middle int, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, 0, err
	}
	unix.CloseOnExec(pair[0])
	unix.CloseOnExec(pair[1])
	defer unix.Close(pair[1])
	middle, err = spawn(pair[1], detachFlag, strconv.Itoa(os.Getpid()), strconv.Itoa(proc.FirstParent), name)
	return os.NewFile(uintptr(pair[0]), "helper"), middle, err
}

// reap waits for a child, so that the command does not inherit it.
func reap(pid int) {
	for {
		if _, err := unix.Wait4(pid, nil, 0, nil); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

// detach starts the helper and leaves it. It is then no child of the command, which may wait for all that it has.
func detach(args []string) error {
	// The helper must not keep a pipe or a lock open that the command has inherited, and closes.
	open, _ := os.ReadDir("/dev/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > unix.Stderr {
			unix.CloseOnExec(fd)
		}
	}
	_, err := spawn(unix.Stdin, args...)
	return err
}

// spawn starts "ownerdb helper" on a socket, and returns its pid. The command waits for this twice, so it does
// without package os, which on Linux first starts another process in order to try pidfds out.
func spawn(socket int, args ...string) (int, error) {
	program, err := os.Executable()
	if err != nil {
		return 0, err
	}
	return syscall.ForkExec(program, append([]string{os.Args[0], proc.HelperVerb}, args...), &syscall.ProcAttr{
		Env: os.Environ(), Files: []uintptr{uintptr(socket), uintptr(socket), os.Stderr.Fd()}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
}

// ask sends a request and returns its answer. A descriptor that comes with it is kept for the command.
func ask(socket *os.File, r request) (answer message, err error) {
	r.ID = 1
	if err := json.NewEncoder(socket).Encode(r); err != nil {
		return answer, err
	}
	var line []byte
	data, control := make([]byte, 4096), make([]byte, unix.CmsgSpace(4))
	for !bytes.HasSuffix(line, []byte("\n")) {
		n, controlled, _, _, err := unix.Recvmsg(int(socket.Fd()), data, control, 0)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || n == 0 {
			return answer, errors.New("the helper process died")
		}
		line = append(line, data[:n]...)
		keepLock(control[:controlled])
	}
	if err := json.NewDecoder(bytes.NewReader(line)).Decode(&answer); err != nil || answer.Error == nil {
		return answer, err
	}
	switch e := answer.Error; e.Kind {
	case "singleton":
		return answer, &owner.SingletonError{Path: e.Path, Holder: e.Holder}
	case "fenced":
		return answer, &owner.FencedError{Path: e.Path, Holder: e.Holder}
	default:
		return answer, errors.New(e.Message)
	}
}

// shareLock sends the descriptor that has the claim's locks ahead of the answer. The command inherits it, so the
// database stays owned if the helper is killed. A release unlocks it for both.
func shareLock(lock *os.File) {
	_ = unix.Sendmsg(unix.Stdout, []byte(" "), unix.UnixRights(int(lock.Fd())), nil, 0)
}

// keepLock moves what shareLock has sent to a descriptor that lasts through exec.
func keepLock(control []byte) {
	const scriptable = 10 // shell scripts redirect the descriptors below this
	messages, _ := unix.ParseSocketControlMessage(control)
	for i := range messages {
		fds, _ := unix.ParseUnixRights(&messages[i])
		for _, fd := range fds {
			_, _ = unix.FcntlInt(uintptr(fd), unix.F_DUPFD, scriptable)
			_ = unix.Close(fd)
		}
	}
}
