// Package helper is the process that holds the claims of one client: a program in Node or Python, or the command
// behind "ownerdb run". It answers requests on its standard input and output, and releases what is left when the
// client's process has ended. The end of the input does not count as that: a forked child can keep the pipe open,
// and a client that is exiting may close it before its last checkpoint.
package helper

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"

	"github.com/ownerdb/ownerdb/internal/proc"
	"github.com/ownerdb/ownerdb/internal/proxy"
	"github.com/ownerdb/ownerdb/internal/sidecar"
	"github.com/ownerdb/ownerdb/owner"
)

// detachFlag, as the first argument, starts the helper as a process of its own and returns.
const detachFlag = "--detach"

// A server is the state of the helper process.
type server struct {
	client proc.ID
	name   string // the default label
	// parentGone returns a context that ends when the client's parent is gone. The first call starts the watch.
	parentGone func() context.Context
	stopOnce   sync.Once
	output     sync.Mutex

	mu     sync.Mutex
	claims map[int]*entry // nil once the client has ended
}

// An entry is a claim that the client has asked for.
type entry struct {
	waiting context.Context
	cancel  context.CancelFunc // gives up waiting for it
	settled chan struct{}      // closed when it is granted or refused
	claim   *proxy.Claim       // nil if it was refused, or is for a database in memory
	untie   func() bool
}

// Main is "ownerdb helper PID PARENT NAME". It returns when the client has ended and its claims are released.
func Main(args []string) error {
	if len(args) > 0 && args[0] == detachFlag {
		return detach(args[1:])
	}
	const usage = "helper is started by the packages for Node and Python, and by run"
	if len(args) != 3 {
		return errors.New(usage)
	}
	pid, pidErr := strconv.Atoi(args[0])
	parent, parentErr := strconv.Atoi(args[1])
	if pidErr != nil || parentErr != nil {
		return errors.New(usage)
	}
	// A service manager signals every process of a service at once. The client's last writes come after that.
	signal.Ignore(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)
	_ = os.Chdir(string(os.PathSeparator)) // so as not to keep the client's folder in use

	s := &server{
		client: proc.ClientOf(pid).ID, name: args[2][:min(len(args[2]), sidecar.MaxLabel)],
		claims: map[int]*entry{},
	}
	orphaned, cancel := context.WithCancel(context.Background())
	defer cancel()
	s.parentGone = sync.OnceValue(func() context.Context {
		s.watchParent(parent, cancel)
		return orphaned
	})
	go s.serve(os.Stdin)
	s.client.Wait()
	s.stopOnce.Do(func() {}) // waits while the client's descendants are being stopped
	s.mu.Lock()
	left := s.claims
	s.claims = nil
	s.mu.Unlock()
	for _, e := range left {
		e.end((*proxy.Claim).Release)
	}
	return nil
}

// serve answers requests in order, on this goroutine, so that a burst of them needs no more memory than one.
// Only a request that has to wait for another process gets a goroutine of its own.
func (s *server) serve(input io.Reader) {
	for decoder := json.NewDecoder(input); ; {
		var r request
		if decoder.Decode(&r) != nil {
			break
		}
		s.mu.Lock()
		e := s.claims[r.Claim]
		fresh := r.Op == "own" && e == nil && s.claims != nil
		if fresh {
			e = &entry{settled: make(chan struct{})}
			e.waiting, e.cancel = context.WithCancel(context.Background())
			s.claims[r.Claim] = e
		}
		s.mu.Unlock()
		if fresh {
			s.own(e, &r, false)
		} else {
			s.change(e, &r)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.claims != nil && len(s.claims) == 0 {
		os.Exit(0) // as after a worker thread: nothing is held, and nothing can be asked for
	}
}

func (s *server) send(m message) {
	s.output.Lock()
	defer s.output.Unlock()
	_ = json.NewEncoder(os.Stdout).Encode(m) // fails only if the client has stopped listening
}

func (s *server) forget(number int, e *entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.claims[number] == e {
		delete(s.claims, number)
	}
}

// own takes a claim, or hands it to a goroutine if that may have to wait.
func (s *server) own(e *entry, r *request, mayWait bool) {
	err := s.take(e, r, mayWait)
	if !mayWait && (errors.As(err, new(*owner.FencedError)) || errors.As(err, new(*owner.SingletonError))) {
		go s.own(e, r, true)
		return
	}
	close(e.settled)
	answer := message{ID: r.ID, Error: refuse(err)}
	if err != nil {
		s.forget(r.Claim, e)
	} else if r.Program != "" {
		answer.ReadyFile = e.claim.ReadyFile
		shareLock(e.claim.Inheritable())
	}
	s.send(answer)
}

func (s *server) take(e *entry, r *request, mayWait bool) error {
	options, err := parseOptions(r.Options)
	if err != nil {
		return err
	}
	path, role := string(r.Path), sidecar.RoleRun
	if r.Program == "" {
		if path, role, err = locate(path, string(r.Dir)); path == "" {
			return err
		}
	}
	options.Label = cmp.Or(options.Label, s.name)
	if r.Ready {
		options.ReadyWithin = 0
	}
	if !mayWait {
		options.Wait = -1
	}
	if e.claim, err = proxy.Take(e.waiting, path, s.client.PID, role, options); err != nil {
		return s.explain(err, options.Guest || role == sidecar.RoleGuest)
	}
	if r.Program != "" { // the client is still ownerdb, and not yet the command
		e.claim.Update(func(stamp *sidecar.Stamp) { stamp.Executable = r.Program })
	}
	e.claim.Watch(s.stop)
	if r.Listen {
		s.listen(e, r.Claim)
	}
	if options.TiedToParent {
		e.untie = context.AfterFunc(s.parentGone(), func() { s.stop(proxy.ErrParentGone) })
	}
	return nil
}

// explain adds the cause to those refusals whose message alone would puzzle.
func (s *server) explain(err error, guest bool) error {
	refusal, refused := errors.AsType[*owner.SingletonError](err)
	switch {
	case refused && refusal.Holder.PID == s.client.PID && !refusal.Holder.OtherNamespace:
		return fmt.Errorf("%w (that is this process: a claim lasts until it is released, even past an exec or its thread's end)", err)
	case guest && errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("a guest needs a database that exists: %w", err)
	}
	return err
}

// change serves a request about a claim. One that is unknown has ended already.
func (s *server) change(e *entry, r *request) {
	answer := message{ID: r.ID}
	switch {
	case r.Op != "ready" && r.Op != "listen" && r.Op != "release" && r.Op != "abandon":
		answer.Error = refuse(fmt.Errorf("the helper cannot serve %q for claim %d", r.Op, r.Claim))
	case e == nil:
	case r.Op == "ready" || r.Op == "listen":
		go func() { // the claim may still be waiting, after a helper has died
			if <-e.settled; e.claim != nil && r.Op == "ready" {
				e.claim.Ready()
			} else if e.claim != nil {
				s.listen(e, r.Claim)
			}
			s.send(answer)
		}()
		return
	case r.Op == "release":
		e.end((*proxy.Claim).Release)
		s.forget(r.Claim, e)
	default:
		e.end((*proxy.Claim).Abandon)
		s.forget(r.Claim, e)
	}
	s.send(answer)
}

// listen tells the client of each drain that waits for the claim's database. That takes polling, so the client asks for it.
func (s *server) listen(e *entry, number int) {
	e.claim.OnAsked(func() { s.send(message{Claim: number, Event: "asked"}) })
}

func (e *entry) end(how func(*proxy.Claim)) {
	e.cancel()
	if <-e.settled; e.untie != nil {
		e.untie()
	}
	if e.claim != nil {
		how(e.claim)
	}
}
