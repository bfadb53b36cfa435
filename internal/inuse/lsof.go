//go:build linux || darwin

package inuse

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ownerdb/ownerdb/internal/osfile"
)

// scanLsof is the scan of macOS. It builds on Linux too, to be tested there.
//
// It lists every open file and matches device and inode. Given paths, lsof would exit with 1 both when a
// file is not open and when it fails, and a failure must not read as "free".
func scanLsof(ctx context.Context, files Files, lsof string, args ...string) (Holders, error) {
	// A folder of the files is held open as a canary: an lsof that misses it would miss their holders too.
	canaries := map[osfile.ID]string{}
	devices := map[uint64]bool{}
	for id, path := range files {
		if devices[id.Dev] {
			continue
		}
		if dir, err := osfile.OpenDir(filepath.Dir(path)); err == nil {
			defer dir.Close()
			info, _ := dir.Self()
			canaries[info.ID], devices[id.Dev] = dir.Path, true
		}
	}
	// No host, port or user names; no warnings; fields pid, descriptor, device and inode.
	// To Apple's lsof, -X is "file descriptor table only". Without it, it takes seconds to walk all mapped memory.
	out, err := exec.CommandContext(ctx, lsof, append(args, "-n", "-P", "-l", "-w", "-X", "-F", "pfDi")...).Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", lsof, err)
	}
	holders := Holders{}
	var pid int
	var dev uint64
	for line := range strings.SplitSeq(string(out), "\n") {
		if line == "" {
			continue
		}
		switch value := line[1:]; line[0] {
		case 'p':
			pid, _ = strconv.Atoi(value)
		case 'f':
			dev = 0
		case 'D':
			dev, _ = strconv.ParseUint(value, 0, 64)
		case 'i':
			ino, _ := strconv.ParseUint(value, 10, 64)
			id := osfile.ID{Dev: dev, Ino: ino}
			if delete(canaries, id); files[id] != "" {
				holders.add(id, pid)
			}
		}
	}
	for _, path := range canaries {
		return nil, fmt.Errorf("%s does not list %s, which this process has open", lsof, path)
	}
	return holders, nil
}
