//go:build linux || darwin

package handles

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/ownerdb/ownerdb/internal/osfile"
)

// scanLsof is the scan of macOS. It builds on Linux too, to be tested there.
//
// It lists every open file and matches device and inode. Given paths, lsof would exit with 1 both when a
// file is not open and when it fails, and a failure must not read as "free".
func scanLsof(ctx context.Context, lsof string, files Files) (Holders, error) {
	// No host, port or user names; no warnings; fields pid, descriptor, device and inode.
	out, err := exec.CommandContext(ctx, lsof, "-n", "-P", "-l", "-w", "-F", "pfDi").Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", lsof, err)
	}
	holders := Holders{}
	var pid int
	var dev uint64
	sawSelf := false
	for line := range strings.SplitSeq(string(out), "\n") {
		if line == "" {
			continue
		}
		switch value := line[1:]; line[0] {
		case 'p':
			pid, _ = strconv.Atoi(value)
			sawSelf = sawSelf || pid == os.Getpid()
		case 'f':
			dev = 0
		case 'D':
			dev, _ = strconv.ParseUint(value, 0, 64)
		case 'i':
			ino, _ := strconv.ParseUint(value, 10, 64)
			if id := (osfile.ID{Dev: dev, Ino: ino}); files[id] != "" {
				holders.add(id, pid)
			}
		}
	}
	if !sawSelf {
		return nil, fmt.Errorf("%s does not even list this process", lsof)
	}
	return holders, nil
}
