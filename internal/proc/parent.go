package proc

import (
	"context"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

// FirstParent is read at start-up, so that the death of the parent is noticed even if it comes before anyone asks.
// On Windows the number never changes, and is slow to get.
var FirstParent = func() int {
	if runtime.GOOS == "windows" {
		return 0
	}
	return os.Getppid()
}()

// Parent returns the process that started this one, which may have ended.
var Parent = sync.OnceValue(func() ID {
	pid := FirstParent
	if runtime.GOOS == "windows" {
		pid = os.Getppid()
	}
	return parentOf(Self().Start, pid)
})

// parentOf identifies the parent, with this pid, of a process that started at that time.
func parentOf(start uint64, pid int) ID {
	info, err := Lookup(pid)
	if err != nil {
		return ID{PID: pid}
	}
	if info.Start > start { // another process has the pid already
		return ID{PID: pid, Start: 1}
	}
	return info.ID
}

// Launchers returns the parent and, while that is only a wrapper, its parents up to the real client.
var Launchers = sync.OnceValue(func() []ID { return launchersOf(os.Getpid(), Parent()) })

func launchersOf(pid int, parent ID) []ID {
	chain := []ID{parent}
	for {
		last := chain[len(chain)-1]
		info, err := Lookup(last.PID)
		if err != nil || info.ID != last || !isWrapper(commandLine(last.PID)) && !sharesInputPipe(last.PID, pid) {
			return chain
		}
		above, err := Lookup(info.Parent)
		if err != nil || above.Start > last.Start || slices.Contains(chain, above.ID) {
			return chain
		}
		chain = append(chain, above.ID)
	}
}

// isWrapper reports whether a command line is that of a program which only starts another and waits for it.
func isWrapper(args []string) bool {
	program := func(i int) string {
		if i >= len(args) {
			return ""
		}
		name := strings.ToLower(path.Base(strings.ReplaceAll(args[i], `\`, "/")))
		return strings.TrimSuffix(name, path.Ext(name))
	}
	launcher := func(name string) bool {
		return slices.Contains([]string{
			"npx", "npx-cli", "npm", "npm-cli", "pnpm", "pnpx", "yarn", "bunx", "uvx", "uv", "pipx", "ownerdb", "cmd",
		}, name)
	}
	if len(args) > 0 && strings.HasPrefix(args[0], "npm ") { // npm writes its title over its arguments
		return true
	}
	switch name := program(0); {
	case name == "sh" || name == "dash" || name == "bash" || name == "zsh":
		return program(1) == "-c" || program(1) == "-lc" || launcher(program(1))
	case name == "node" || strings.HasPrefix(name, "python"):
		return launcher(program(1))
	case name == "go":
		return program(1) == "run" || program(1) == "tool"
	default:
		return launcher(name)
	}
}

// ParentGone returns a channel that is closed once any of [Launchers] has ended. Watching stops with ctx.
func ParentGone(ctx context.Context) <-chan struct{} {
	chain := Launchers()
	gone := make(chan struct{})
	go func() {
		tick := time.NewTicker(200 * time.Millisecond) // sooner than a client can start its next server
		defer tick.Stop()
		for (FirstParent == 0 || os.Getppid() == FirstParent) && !slices.ContainsFunc(chain, ID.Gone) {
			select {
			case <-ctx.Done():
				return
			case <-tick.C:
			}
		}
		close(gone)
	}()
	return gone
}
