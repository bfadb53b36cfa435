//go:build unix

package supervise

import (
	"cmp"
	"os"
	"os/exec"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// startWith starts cmd with the files on descriptors from 10 up, since shell scripts redirect those below.
// A descriptor that this process has inherited itself passes through under its own number.
func startWith(cmd *exec.Cmd, inherit []*os.File) error {
	const scriptable = 10
	given := cmd.ExtraFiles
	defer func() { cmd.ExtraFiles = given }()
	cmd.ExtraFiles = slices.Clone(given)
	// In rising order, few need a spare descriptor on their way to their place in the child.
	slices.SortFunc(inherit, func(a, b *os.File) int { return cmp.Compare(a.Fd(), b.Fd()) })
	// Package os overwrites descriptors above those that it is given, so it is given all that must pass through.
	last, err := lastInheritable()
	if err != nil {
		return err
	}
	for fd := 3 + len(given); len(inherit) > 0 || fd <= last; fd++ {
		var next *os.File
		if inheritable(fd) {
			dup, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
			if err != nil {
				return os.NewSyscallError("fcntl", err)
			}
			next = os.NewFile(uintptr(dup), "")
			defer next.Close()
		} else if fd >= scriptable && len(inherit) > 0 {
			next, inherit = inherit[0], inherit[1:]
		}
		cmd.ExtraFiles = append(cmd.ExtraFiles, next)
	}
	return cmd.Start()
}

// lastInheritable lists only names: os.ReadDir would stat each on macOS, and fail at the runtime's own kqueue.
func lastInheritable() (last int, err error) {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return 0, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	for _, name := range names {
		if fd, _ := strconv.Atoi(name); inheritable(fd) {
			last = max(last, fd)
		}
	}
	return last, err
}

func inheritable(fd int) bool {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	return err == nil && flags&unix.FD_CLOEXEC == 0
}
