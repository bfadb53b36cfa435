package sidecar

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ownerdb/ownerdb/internal/proc"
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

// A Holder is a live process that holds a database. It converts to owner.Holder, which documents the fields.
type Holder struct {
	PID            int
	Label          string
	Connections    int
	Role           Role
	Status         Status
	Singleton      bool
	Program        string
	UID            int
	User           string
	Host           string
	OtherNamespace bool
	Since          time.Time
}

// NewStamp describes this process, or the one with that pid if it is not 0.
func NewStamp(pid int, role Role, label string) Stamp {
	s := Stamp{Me: proc.Self(), Parent: proc.Parent(), Role: role, Label: label, Opened: time.Now().UnixNano()}
	if pid != 0 {
		client := proc.ClientOf(pid)
		s.ID, s.Parent, s.Executable = client.ID, client.Parent, client.Executable
	}
	return s
}

// Adopt makes the stamp speak of another process, on whose behalf the lock is held.
func (s *Stamp) Adopt(pid int) {
	if info, err := proc.Lookup(pid); err == nil {
		s.ID = info.ID
		if executable, _ := proc.Describe(pid); executable != "" {
			s.Executable = executable
		}
	}
}

// Name returns what the stamp's owner is known by: its label, or else its program.
func (s *Stamp) Name() string { return cmp.Or(s.Label, filepath.Base(s.Executable)) }

// IsOwner reports whether the stamp is an owner's, and not a guest's or a fence's.
func (s *Stamp) IsOwner() bool { return s.Role == RoleOwner || s.Role == RoleRun }

// elsewhere reports whether s may stand for an owner on another kernel, whose locks do not show here.
func (s *Stamp) elsewhere() bool {
	return s.Closed == 0 && s.SharedMount && s.Boot != proc.Self().Boot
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
