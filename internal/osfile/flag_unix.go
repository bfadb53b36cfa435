//go:build linux || darwin

package osfile

import (
	"golang.org/x/sys/unix"

	"github.com/ownerdb/ownerdb/internal/failpoint"
)

// A flag is a shared lock on the directory, past flagBase.
const flagBase = 1 << 52

func (f Flag) span() Range {
	start := flagBase + int64(f.Kind)*2*flagSpan
	if f.Name == "" {
		return Range{start, flagSpan}
	}
	return Byte(start + f.hash())
}

// Raise raises f.
func (d *Dir) Raise(f Flag) error {
	return d.fail("lock", "", setLock(d.sys.fd, unix.F_RDLCK, f.span()))
}

// Lower lowers f, also for a child process that has inherited d.
func (d *Dir) Lower(f Flag) { _ = setLock(d.sys.fd, unix.F_UNLCK, f.span()) }

// Raised reports whether another Dir has raised f, or the flag of that kind for all names.
func (d *Dir) Raised(f Flag) (bool, error) {
	if err := failpoint.Err("flag"); err != nil {
		return false, d.fail("test a lock on", "", err)
	}
	other, err := getLock(d.sys.fd, unix.F_WRLCK, f.span())
	// A lock that starts lower covers the whole directory: another program's, and no flag.
	return err == nil && other.Type != unix.F_UNLCK && other.Start >= flagBase, d.fail("test a lock on", "", err)
}

// signatures is where a byte stands for the process id of its offset.
var signatures = Range{flagBase - flagSpan, 1 << 32}

// Sign makes pid the answer of [Dir.Signer] until Sign is called again. A pid of 0 withdraws it.
func (d *Dir) Sign(pid int) {
	_ = setLock(d.sys.fd, unix.F_UNLCK, signatures)
	if pid != 0 {
		_ = setLock(d.sys.fd, unix.F_RDLCK, Byte(signatures.Start+int64(pid)))
	}
}

// Signer returns the process id with which another Dir has signed, or 0 if none has, or several differ.
// It is that Dir's word only.
func (d *Dir) Signer() int {
	other, err := getLock(d.sys.fd, unix.F_WRLCK, signatures)
	if err != nil || other.Type == unix.F_UNLCK || other.Start < signatures.Start {
		return 0
	}
	pid := other.Start - signatures.Start
	for _, rest := range []Range{{signatures.Start, pid}, {other.Start + 1, signatures.Len - pid - 1}} {
		if second, err := getLock(d.sys.fd, unix.F_WRLCK, rest); err != nil || second.Type != unix.F_UNLCK {
			return 0
		}
	}
	return int(pid)
}
