package inuse

import (
	"context"
	"fmt"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/ownerdb/ownerdb/internal/osfile"
)

var (
	restartManager      = windows.NewLazySystemDLL("rstrtmgr.dll")
	rmStartSession      = restartManager.NewProc("RmStartSession")
	rmRegisterResources = restartManager.NewProc("RmRegisterResources")
	rmGetList           = restartManager.NewProc("RmGetList")
	rmEndSession        = restartManager.NewProc("RmEndSession")
)

// processInfo is RM_PROCESS_INFO.
type processInfo struct {
	pid uint32
	_   windows.Filetime
	_   [256 + 64]uint16 // the names of the application and the service
	_   [4]uint32        // type, status, session, restartable
}

// Scan finds the holders of files with the Restart Manager, which answers for one file at a time.
func Scan(ctx context.Context, files Files) (Holders, error) {
	if err := restartManager.Load(); err != nil {
		return nil, err
	}
	holders := Holders{}
	for id, path := range files {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		list, err := users(path)
		if err != nil {
			return nil, fmt.Errorf("ask the Restart Manager about %s: %w", path, err)
		}
		for _, p := range list {
			holders.add(id, int(p.pid))
		}
	}
	return holders, nil
}

// users lists the processes that have a file open.
var users = func(path string) ([]processInfo, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	var session uint32
	var key [33]uint16 // CCH_RM_SESSION_KEY+1
	if code, _, _ := rmStartSession.Call(uintptr(unsafe.Pointer(&session)), 0, uintptr(unsafe.Pointer(&key))); code != 0 {
		return nil, windows.Errno(code)
	}
	defer rmEndSession.Call(uintptr(session)) //nolint:errcheck // the answer is already in hand
	if code, _, _ := rmRegisterResources.Call(uintptr(session), 1, uintptr(unsafe.Pointer(&name)), 0, 0, 0, 0); code != 0 {
		return nil, windows.Errno(code)
	}
	for needed := uint32(0); ; {
		list := make([]processInfo, needed+8)
		count, reasons := uint32(len(list)), uint32(0)
		code, _, _ := rmGetList.Call(uintptr(session), uintptr(unsafe.Pointer(&needed)), uintptr(unsafe.Pointer(&count)),
			uintptr(unsafe.Pointer(&list[0])), uintptr(unsafe.Pointer(&reasons)))
		if code == 0 {
			return list[:min(count, needed)], nil
		}
		if windows.Errno(code) != windows.ERROR_MORE_DATA {
			return nil, windows.Errno(code)
		}
	}
}

// Conclusive reports whether a scan that finds no holder proves that there is none. Here the lease does that.
func Conclusive(osfile.Info) bool { return false }
