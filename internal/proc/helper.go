package proc

import (
	"strconv"
	"sync"
	"sync/atomic"
)

// HelperVerb starts the command line of a process that holds claims for a client: ownerdb helper PID PARENT NAME.
const HelperVerb = "helper"

// A Client is a process for which a helper holds claims.
type Client struct {
	ID
	Parent     ID
	Executable string
	// Launchers is [Launchers] for the client.
	Launchers func() []ID
}

var lastClient atomic.Pointer[Client]

// ClientOf describes a client as it was at the first call. A helper has only one, and asks at every claim.
func ClientOf(pid int) *Client {
	if c := lastClient.Load(); c != nil && c.PID == pid {
		return c
	}
	info, _ := Lookup(pid) // if that fails, the pid alone has to do
	c := &Client{ID: ID{pid, info.Start}, Parent: parentOf(info.Start, info.Parent)}
	c.Executable, _ = Describe(pid)
	c.Launchers = sync.OnceValue(func() []ID { return launchersOf(pid, c.Parent) })
	lastClient.Store(c)
	return c
}

// HelpedBy returns the client's pid if the process is a helper, and otherwise 0. A helper is never signalled:
// it leaves when its client does, and has to release after that.
func HelpedBy(pid int) (client int) {
	if args := commandLine(pid); len(args) > 3 && args[1] == HelperVerb {
		if _, err := strconv.Atoi(args[3]); err == nil {
			client, _ = strconv.Atoi(args[2])
		}
	}
	return client
}

// Principal returns the process that answers for the files which pid has open. That is pid itself, unless it is a
// helper. Then it is the client, or 0 unless the system confirms that: anyone can write a command line, so the
// client must be the helper's parent and have the same user.
func Principal(pid int) int {
	client := HelpedBy(pid)
	if client == 0 {
		return pid
	}
	helper, err := Lookup(pid)
	inside, _ := Inside(helper.Parent)
	_, helperUser := Describe(pid)
	_, parentUser := Describe(helper.Parent)
	if err != nil || inside != client || helperUser != parentUser {
		return 0
	}
	return helper.Parent
}
