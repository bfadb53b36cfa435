package heap

import (
	"fmt"
	"math"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// addressSpace returns about how much address space the process has. It is
// small under ulimit -v, on 32-bit systems, and on arm64 kernels with 39-bit addresses.
var addressSpace = sync.OnceValue(func() uint64 {
	var space uint64 = math.MaxUint64
	// Linux hands out mappings from the top down.
	if page, err := unix.Mmap(-1, 0, 1, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON); err == nil {
		space = uint64(uintptr(unsafe.Pointer(unsafe.SliceData(page))))
		_ = unix.Munmap(page) // it holds nothing
	}
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_AS, &limit) == nil {
		space = min(space, limit.Cur)
	}
	return space
})

// mapped returns how much of the address space is in use, or 0 without /proc.
func mapped() int64 {
	var pages int64
	statm, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(statm), &pages)
	return pages * int64(os.Getpagesize())
}
