package ownerdb_test

import (
	"fmt"
	"math/bits"
	"runtime"
	"strconv"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ownerdb/ownerdb/internal/test/testproc"
	"github.com/ownerdb/ownerdb/ownerdb"
)

func init() { parts["lockless"] = lockless }

// lockless has the kernel answer this process's own lock calls with an errno, as a file system without locks does.
// It then writes to a database, without and with nolock.
func lockless(args []string) error {
	const load, ifEqual, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_RET | unix.BPF_K
	const call, command = 0, 24 // offsets in seccomp_data
	filter := []unix.SockFilter{
		{Code: load, K: call}, {Code: ifEqual, K: unix.SYS_FCNTL, Jf: 5},
		{Code: load, K: command}, {Code: ifEqual, K: unix.F_OFD_SETLK, Jt: 2}, {Code: ifEqual, K: unix.F_OFD_GETLK, Jt: 1}, {Code: ifEqual, K: unix.F_GETLK, Jf: 1},
		{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(must(strconv.Atoi(args[1])))},
		{Code: answer, K: unix.SECCOMP_RET_ALLOW},
	}
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	for _, keys := range []string{"", "?nolock=1"} {
		db, err := ownerdb.Open(args[0]+keys, ownerdb.Options{})
		if err == nil {
			_, err = db.Exec("INSERT INTO t VALUES (1)")
		}
		fmt.Println(err)
	}
	return nil
}

func TestAFileSystemWithoutLocksIsExplained(t *testing.T) {
	if bits.UintSize < 64 {
		t.Skip("32-bit systems lock through another system call")
	}
	for _, errno := range []unix.Errno{unix.ENOLCK, unix.EOPNOTSUPP} {
		child := testproc.Start(t, testproc.Command("lockless", newTable(t), strconv.Itoa(int(errno))))
		expectError(t, fmt.Errorf("%s", child.Line()), "does not support locks")
		child.Expect("<nil>")
	}
}
