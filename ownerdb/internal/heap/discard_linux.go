package heap

import "golang.org/x/sys/unix"

// discard lets the system take back whole pages. They stay usable, with any contents.
func discard(pages []byte) { _ = unix.Madvise(pages, unix.MADV_DONTNEED) }
