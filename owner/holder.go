package owner

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/ownerdb/ownerdb/internal/claim"
	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/sidecar"
	"github.com/ownerdb/ownerdb/internal/text"
)

// A Role says why a process holds a database. It prints as other, owner, guest, run, fence or gc.
type Role = sidecar.Role

// The roles.
const (
	RoleOther = sidecar.RoleOther // has the file open and left no stamp
	RoleOwner = sidecar.RoleOwner
	RoleGuest = sidecar.RoleGuest // has no say in the lifetime
	RoleRun   = sidecar.RoleRun   // a command behind "ownerdb run"
	RoleFence = sidecar.RoleFence // uninstall or fence, for as long as they need
	RoleSweep = sidecar.RoleSweep // gc, for a moment
)

// Status says whether an owner is serving. It is a string.
type Status = sidecar.Status

// The statuses. An owner that gave no deadline and is not tied to its parent is always Ready.
const (
	Starting = sidecar.Starting
	Ready    = sidecar.Ready
	Orphaned = sidecar.Orphaned // past its readiness deadline, or tied to a parent that is gone
)

// A Holder is a live process that holds a database.
type Holder struct {
	PID         int    `json:"pid"` // 0 if the process could not be named
	Label       string `json:"label"`
	Connections int    `json:"connections"` // 0 for an idle pool, and where they are not counted
	Role        Role   `json:"role"`
	Status      Status `json:"status,omitempty"`
	Singleton   bool   `json:"singleton,omitempty"`
	Program     string `json:"program,omitempty"` // the executable
	UID         int    `json:"uid"`               // -1 if unknown
	User        string `json:"user,omitempty"`    // set by package cleanup
	Host        string `json:"host,omitempty"`
	// OtherNamespace is set when PID is the process's number in another pid namespace or on another machine.
	OtherNamespace bool      `json:"other_namespace,omitempty"`
	Since          time.Time `json:"since,omitzero"`
}

// String describes the holder in one line that is safe for a terminal.
func (h Holder) String() string {
	if h.PID == 0 {
		return "a process that cannot be named"
	}
	facts := []string{fmt.Sprint("pid ", h.PID)}
	if h.OtherNamespace {
		facts[0] += " in another namespace on " + h.Host
	}
	name := h.Label
	if program := filepath.Base(h.Program); h.Program != "" && name == "" {
		name = program
	} else if h.Program != "" {
		facts = append(facts, program)
	}
	if h.User != "" {
		facts = append(facts, "user "+h.User)
	}
	if !h.Since.IsZero() {
		facts = append(facts, "since "+h.Since.Format(time.DateTime)+", "+lifetime.Roughly(time.Since(h.Since))+" ago")
	}
	if h.Status != "" {
		facts = append(facts, string(h.Status))
	}
	return text.Escape(strings.TrimSpace(name + " (" + strings.Join(facts, ", ") + ")"))
}

// A SingletonError says that another singleton has the database.
type SingletonError struct {
	Path   string
	Holder Holder
}

func (e *SingletonError) Error() string {
	next := "stop it first"
	if e.Holder.Status == Orphaned {
		next = `"ownerdb kill --orphans" ends it`
	}
	return fmt.Sprintf("%s already has a singleton owner: %v; %s", text.Escape(e.Path), e.Holder, next)
}

// A FencedError says that cleanup held the database for longer than the opener would wait.
type FencedError struct {
	Path   string
	Holder Holder
}

func (e *FencedError) Error() string {
	return fmt.Sprintf("%s is fenced by %v; try again when that has finished, or wait longer with the option Wait or the key _owner_wait", text.Escape(e.Path), e.Holder)
}

func init() {
	claim.NewSingletonError = func(path string, by sidecar.Holder) error { return &SingletonError{path, Holder(by)} }
	claim.NewFencedError = func(path string, by sidecar.Holder) error { return &FencedError{path, Holder(by)} }
}
