package heap

import "golang.org/x/sys/unix"

func discard(pages []byte) { _ = unix.Madvise(pages, unix.MADV_FREE) }
