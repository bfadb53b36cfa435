package proc

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

const zombie = 5 // SZOMB in sys/proc.h

func here() (place Place) {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	boot, _ := hex.DecodeString(strings.ReplaceAll(id, "-", ""))
	copy(place.Boot[:], boot)
	return place
}

func describe(k *unix.KinfoProc) Info {
	return Info{ID{int(k.Proc.P_pid), uint64(k.Proc.P_starttime.Nano() / 1e3)}, int(k.Eproc.Ppid)}
}

// Lookup describes the process that has this pid now.
func Lookup(pid int) (Info, error) {
	if pid <= 0 {
		return Info{}, fmt.Errorf("no process id: %d", pid)
	}
	k, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err == nil && k.Proc.P_stat == zombie || err != nil && errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
		return Info{}, ErrGone
	}
	if err != nil {
		return Info{}, err
	}
	return describe(k), nil
}

func all() (infos []Info) {
	list, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range list {
		infos = append(infos, describe(&list[i]))
	}
	return infos
}

// arguments reads kern.procargs2: a count, the executable, padding, then the arguments.
func arguments(pid int) (executable string, args []string) {
	data, err := unix.SysctlRaw("kern.procargs2", pid)
	if err != nil || len(data) < 4 {
		return "", nil
	}
	executable, rest, _ := strings.Cut(string(data[4:]), "\x00")
	args = strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
	return executable, args[:min(len(args), int(binary.NativeEndian.Uint32(data)))]
}

// Describe returns a process's executable and user, or "" and -1 where they are hidden.
func Describe(pid int) (executable string, uid int) {
	k, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return "", -1
	}
	if executable, _ = arguments(pid); executable == "" {
		executable = unix.ByteSliceToString(k.Proc.P_comm[:])
	}
	return executable, int(k.Eproc.Ucred.Uid)
}

func commandLine(pid int) []string {
	_, args := arguments(pid)
	return args
}
