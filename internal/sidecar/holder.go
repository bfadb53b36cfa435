package sidecar

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/proc"
	"github.com/ownerdb/ownerdb/internal/text"
)

// A Role says why a process holds a database. Its values are stored in stamps.
type Role uint8

// The roles.
const (
	RoleOther Role = iota // has the file open and left no stamp
	RoleOwner
	RoleGuest
	RoleRun   // a command behind "ownerdb run"
	RoleFence // uninstall or fence, for as long as they need
	RoleSweep // gc, for a moment
)

var roleNames = []string{"other", "owner", "guest", "run", "fence", "gc"}

// String returns the role's name.
func (r Role) String() string {
	if int(r) >= len(roleNames) {
		r = RoleOther
	}
	return roleNames[r]
}

// MarshalText implements [encoding.TextMarshaler].
func (r Role) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (r *Role) UnmarshalText(b []byte) error {
	*r = Role(max(slices.Index(roleNames, string(b)), 0))
	return nil
}

// Status says whether an owner is serving.
type Status string

// The statuses. An owner that gave no deadline and is not tied to its parent is always Ready.
const (
	Starting Status = "starting"
	Ready    Status = "ready"
	Orphaned Status = "orphaned" // past its readiness deadline, or tied to a parent that is gone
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

// Holder returns what a published stamp says of its process.
func (s *Stamp) Holder() Holder {
	h := Holder{
		PID: s.PID, Label: s.Label, Connections: s.Connections, Role: s.Role, Singleton: s.Singleton,
		Program: s.Executable, UID: s.UID, Host: s.Host, OtherNamespace: !s.Local(), Since: time.Unix(0, s.Opened),
	}
	starting := s.ReadyBy != 0 && !s.Ready
	switch {
	case s.Role >= RoleFence:
	case starting && time.Now().UnixNano() > s.ReadyBy, s.Tied && s.Local() && (s.Parent.Gone() || s.Client.Gone()):
		h.Status = Orphaned
	case starting:
		h.Status = Starting
	default:
		h.Status = Ready
	}
	return h
}

// Local reports whether the stamp's pids mean the same processes here.
func (s *Stamp) Local() bool { return s.Place == proc.Self().Place }

// Stale reports whether the stamp's process has ended, so that the lock is some heir's, or about to go.
func (s *Stamp) Stale() bool { return s.Local() && s.Gone() }

// Unstamped describes a process that the system shows holding a file.
func Unstamped(pid int) Holder {
	h := Holder{PID: pid}
	h.Program, h.UID = proc.Describe(pid)
	return h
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
	return fmt.Sprintf("%s is fenced by %v; try again when that has finished, or raise _owner_wait", text.Escape(e.Path), e.Holder)
}

// CheckLabel refuses a label that a stamp cannot hold.
func CheckLabel(label string) error {
	if len(label) > MaxLabel {
		return fmt.Errorf("the label is %d bytes long; the limit is %d", len(label), MaxLabel)
	}
	if strings.ContainsRune(label, 0) {
		return fmt.Errorf("the label %q contains a NUL byte", label)
	}
	return nil
}
