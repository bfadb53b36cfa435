package helper

import (
	"errors"

	"github.com/ownerdb/ownerdb/owner"
)

// A request is one line from the client. docs/clients.md describes the messages.
type request struct {
	ID    int    `json:"id"`
	Op    string `json:"op"`    // own, ready, listen, release, or from run also abandon
	Claim int    `json:"claim"` // a number that the client chooses

	// The rest is for own. Paths are bytes, because they need not be UTF-8.
	Path    []byte         `json:"path"`
	Dir     []byte         `json:"dir"` // where a relative path starts
	Options map[string]any `json:"options"`
	Ready   bool           `json:"ready"`  // it was ready already, under a helper that has died
	Listen  bool           `json:"listen"` // and was listening for a drain
	// Program is set by "ownerdb run" to the executable of the command that it is about to become.
	Program string `json:"program"`
}

// A message is one line to the client: an answer, which has an ID, or an event of a claim.
type message struct {
	ID        int      `json:"id,omitempty"`
	Error     *refusal `json:"error,omitempty"`
	ReadyFile string   `json:"ready_file,omitempty"`

	Claim int    `json:"claim,omitempty"`
	Event string `json:"event,omitempty"`
}

// A refusal is an error in the form that crosses the pipe.
type refusal struct {
	Kind    string       `json:"kind"`
	Message string       `json:"message"`
	Path    string       `json:"path,omitempty"`
	Holder  owner.Holder `json:"holder,omitzero"`
}

// An optionError is a mistake in the options or the path.
type optionError struct{ error }

func refuse(err error) *refusal {
	if err == nil {
		return nil
	}
	r := &refusal{Kind: "other", Message: err.Error()}
	if e, ok := errors.AsType[*owner.SingletonError](err); ok {
		r.Kind, r.Path, r.Holder = "singleton", e.Path, e.Holder
	} else if e, ok := errors.AsType[*owner.FencedError](err); ok {
		r.Kind, r.Path, r.Holder = "fenced", e.Path, e.Holder
	} else if errors.As(err, new(optionError)) {
		r.Kind = "option"
	}
	return r
}
