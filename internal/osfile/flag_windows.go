package osfile

import (
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Directories take no byte-range locks here. So a flag is a named event, and a signature a named semaphore
// whose maximum count is the pid. Each lasts while a handle to it does, and keeps no file open.

var (
	kernel32        = windows.NewLazySystemDLL("kernel32.dll")
	createSemaphore = kernel32.NewProc("CreateSemaphoreExW")
	openSemaphore   = kernel32.NewProc("OpenSemaphoreW")
	querySemaphore  = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtQuerySemaphore")
)

const semaphoreQueryState = 0x0001

// signature is the key of the semaphore among a Dir's handles.
type signature struct{}

// everyone lets any user hold an object and query it. Otherwise a flag that two users raise would end with the first.
var everyone = sync.OnceValue(func() *windows.SecurityAttributes {
	rights, _ := windows.SecurityDescriptorFromString(fmt.Sprintf("D:(A;;%#x;;;WD)", windows.SYNCHRONIZE|semaphoreQueryState))
	return &windows.SecurityAttributes{Length: uint32(unsafe.Sizeof(windows.SecurityAttributes{})), SecurityDescriptor: rights}
})

func (d *Dir) objectName(suffix string) *uint16 {
	name, _ := windows.UTF16PtrFromString(fmt.Sprintf(`Global\ownerdb-%x-%x-%s`, d.sys.id.Dev, d.sys.id.Ino, suffix))
	return name
}

func (d *Dir) event(f Flag) *uint16 { return d.objectName(fmt.Sprintf("%d-%x", f.Kind, f.hash())) }

func (d *Dir) closeObject(key any) {
	if h, ok := d.sys.objects.LoadAndDelete(key); ok {
		_ = windows.CloseHandle(h.(windows.Handle))
	}
}

// Raise raises f, and returns [ErrBusy] if another Dir has raised it too.
func (d *Dir) Raise(f Flag) error {
	if _, ours := d.sys.objects.Load(f); ours {
		return nil
	}
	h, err := windows.CreateEventEx(everyone(), d.event(f), 0, windows.SYNCHRONIZE)
	if h != 0 {
		d.sys.objects.Store(f, h)
	}
	if errors.Is(err, windows.ERROR_ALREADY_EXISTS) || errors.Is(err, fs.ErrPermission) {
		return ErrBusy
	}
	return d.fail("flag", "", err)
}

// Lower lowers f.
func (d *Dir) Lower(f Flag) { d.closeObject(f) }

// Raised reports whether another Dir has raised f, or the flag of that kind for all names.
func (d *Dir) Raised(f Flag) (bool, error) {
	for _, flag := range []Flag{f, {Kind: f.Kind}} {
		if _, ours := d.sys.objects.Load(flag); ours {
			continue
		}
		h, err := windows.OpenEvent(windows.SYNCHRONIZE, false, d.event(flag))
		if err == nil {
			_ = windows.CloseHandle(h)
		}
		if err == nil || errors.Is(err, fs.ErrPermission) {
			return true, nil
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return false, d.fail("test a flag on", "", err)
		}
	}
	return false, nil
}

// Sign says which process stands behind d's flags, or with 0 that none does. Of two signatures, the first shows.
func (d *Dir) Sign(pid int) {
	if d.closeObject(signature{}); pid == 0 {
		return
	}
	h, _, _ := createSemaphore.Call(uintptr(unsafe.Pointer(everyone())), 0, uintptr(pid), uintptr(unsafe.Pointer(d.objectName("pid"))), 0, semaphoreQueryState)
	if h != 0 {
		d.sys.objects.Store(signature{}, windows.Handle(h))
	}
}

// Signer returns the pid that a Dir of this directory was signed with, or 0.
func (d *Dir) Signer() int {
	h, _, _ := openSemaphore.Call(semaphoreQueryState, 0, uintptr(unsafe.Pointer(d.objectName("pid"))))
	if h == 0 {
		return 0
	}
	defer windows.CloseHandle(windows.Handle(h)) //nolint:errcheck // nothing was written
	var counts struct{ _, maximum int32 }        // SEMAPHORE_BASIC_INFORMATION
	_, _, _ = querySemaphore.Call(h, 0, uintptr(unsafe.Pointer(&counts)), unsafe.Sizeof(counts), 0)
	return int(counts.maximum)
}
