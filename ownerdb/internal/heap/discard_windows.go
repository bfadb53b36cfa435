package heap

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

// discard takes the pages out of the working set, which is what unlocking does
// to pages that are not locked.
func discard(pages []byte) {
	_ = windows.VirtualUnlock(uintptr(unsafe.Pointer(unsafe.SliceData(pages))), uintptr(len(pages)))
}
