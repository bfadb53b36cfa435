//go:build unix

package supervise

import (
	"cmp"
	"os"
	"os/exec"
	"slices"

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
	for fd := 3 + len(given); len(inherit) > 0; fd++ {
		var next *os.File
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			dup, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
			if err != nil {
				return os.NewSyscallError("fcntl", err)
			}
			next = os.NewFile(uintptr(dup), "")
			defer next.Close()
		} else if fd >= scriptable {
			next, inherit = inherit[0], inherit[1:]
		}
		cmd.ExtraFiles = append(cmd.ExtraFiles, next)
	}
	return cmd.Start()
}
