package proc

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// ErrForeignTable says that /proc is missing, or numbers processes as another pid namespace does.
var ErrForeignTable = errors.New("/proc does not show this pid namespace")

var ownTable = sync.OnceValue(func() bool {
	self, _ := os.Readlink("/proc/self")
	return self == strconv.Itoa(os.Getpid())
})

func file(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func here() Place {
	place := Place{Namespace: namespace("/proc/self/ns/pid")}
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	boot, _ := hex.DecodeString(strings.ReplaceAll(strings.TrimSpace(string(id)), "-", ""))
	copy(place.Boot[:], boot)
	return place
}

func namespace(link string) uint64 {
	var st unix.Stat_t
	_ = unix.Stat(link, &st)
	return st.Ino
}

func ownStart() uint64 {
	info, _ := readStat("/proc/self/stat")
	return info.Start
}

// Lookup describes the process that has this pid now.
func Lookup(pid int) (Info, error) {
	if pid <= 0 {
		return Info{}, fmt.Errorf("no process id: %d", pid)
	}
	info, err := Info{}, ErrForeignTable
	if ownTable() {
		info, err = readStat(file(pid, "stat"))
	}
	// /proc may hide other users' processes. Signal 0 delivers nothing and tells the difference.
	if err != nil && errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
		err = ErrGone
	}
	info.PID = pid
	return info, err
}

// readStat parses the file that proc_pid_stat(5) describes.
func readStat(path string) (info Info, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return info, err
	}
	const state, parent, threads, start = 0, 1, 17, 19 // counted from after the name, which may hold anything
	fields := strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:]))
	if len(fields) <= start {
		return info, fmt.Errorf("%s is too short", path)
	}
	if fields[state] == "X" || fields[state] == "Z" && fields[threads] == "1" {
		return info, ErrGone
	}
	info.Parent, _ = strconv.Atoi(fields[parent])
	info.Start, err = strconv.ParseUint(fields[start], 10, 64)
	return info, err
}

// PIDs lists the visible processes.
func PIDs() ([]int, error) {
	if !ownTable() {
		return nil, ErrForeignTable
	}
	entries, err := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

func all() (infos []Info) {
	pids, _ := PIDs()
	for _, pid := range pids {
		if info, err := Lookup(pid); err == nil {
			infos = append(infos, info)
		}
	}
	return infos
}

// status returns the values on one line of /proc/PID/status.
func status(pid int, key string) []int {
	data, _ := os.ReadFile(file(pid, "status"))
	_, rest, _ := strings.Cut(string(data), "\n"+key+":")
	line, _, _ := strings.Cut(rest, "\n")
	var values []int
	for field := range strings.FieldsSeq(line) {
		n, _ := strconv.Atoi(field)
		values = append(values, n)
	}
	return values
}

// Describe returns a process's executable and user, or "" and -1 where they are hidden.
func Describe(pid int) (executable string, uid int) {
	executable, err := os.Readlink(file(pid, "exe"))
	if err != nil {
		name, _ := os.ReadFile(file(pid, "comm"))
		executable = strings.TrimSpace(string(name))
	}
	if ids := status(pid, "Uid"); len(ids) > 1 {
		return executable, ids[1]
	}
	return executable, -1
}

// Inside returns the pid and the place by which a process knows itself.
func Inside(pid int) (int, Place) {
	place := Place{Boot: Self().Boot, Namespace: namespace(file(pid, "ns/pid"))}
	if pids := status(pid, "NSpid"); len(pids) > 0 {
		pid = pids[len(pids)-1]
	}
	return pid, place
}

func commandLine(pid int) []string {
	data, _ := os.ReadFile(file(pid, "cmdline"))
	return strings.Split(string(data), "\x00")
}

// sharesInputPipe reports whether a process reads from the same pipe or socket as its descendant.
// Then it only handed that on, and the client is further up.
func sharesInputPipe(pid, descendant int) bool {
	ours, _ := os.Readlink(file(descendant, "fd/0"))
	theirs, _ := os.Readlink(file(pid, "fd/0"))
	return ours == theirs && (strings.HasPrefix(ours, "pipe:") || strings.HasPrefix(ours, "socket:"))
}
