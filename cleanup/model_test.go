package cleanup_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/claim"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/internal/test/testproc"
)

var modelSeeds = flag.Int("model-seeds", 40, "how many sequences the model test plays")

// The lifetimes of the model, shortest first. Nothing in a test is idle for an hour, unless it is aged.
var modelLifetimes = []string{"ephemeral", "0s", "1h", "none", "keep"}

func longer(a, b string) string {
	return modelLifetimes[max(slices.Index(modelLifetimes, a), slices.Index(modelLifetimes, b))]
}

// A modelDB is what has happened to one name. It knows nothing of sidecars, only of who asked for what.
type modelDB struct {
	path            string
	exists, managed bool

	owners  []*testproc.Child
	guest   *claim.Claim
	foreign *testproc.Child

	named   map[string]string // the latest lifetime that each owner has named
	users   map[string]string // the latest that each has asked for, with none for naming none
	session string            // the longest among the owners that last overlapped

	crashed  bool // its last owner did not close it, and no gc has come since
	changed  bool // by a stranger, since its last owner closed it
	replaced bool // by another file, since its last owner opened it
	aged     bool // idle for two hours
	simple   bool // one owner has opened and closed it, and nothing else has happened
}

func (m *modelDB) open() bool { return len(m.owners) > 0 || m.guest != nil || m.foreign != nil }

func (m *modelDB) promised(lifetime string) bool {
	for _, named := range m.named {
		if named == lifetime {
			return true
		}
	}
	return false
}

// mustSurvive says why gc may not take the database, or "".
func (m *modelDB) mustSurvive(p cleanup.Policy) string {
	limited := p.OlderThan != nil || p.MaxSize != nil
	byAge := p.OlderThan != nil && (m.aged || *p.OlderThan == 0)
	bySize := p.MaxSize != nil && (m.aged || p.MinIdle != nil)
	switch {
	case m.open():
		return "it is open"
	case !m.managed && (!limited || !p.Unmanaged):
		return "it is unmanaged"
	case m.promised("keep"):
		return "an owner said keep"
	case m.promised("1h") && !m.aged && (!limited || !p.IgnoreLifetimes):
		return "an owner's hour has not passed"
	case limited && !byAge && !bySize && m.managed:
		return "it was used too recently"
	case limited:
		return ""
	case m.promised("none") || m.session == "none":
		return "an owner wants it to stay"
	case m.replaced:
		return "the lifetime was another file's"
	case m.session == "1h" && !m.aged:
		return "the longest lifetime of its last owners has not passed"
	case m.session == "ephemeral" && !m.promised("0s") && !m.promised("1h"):
		for _, asked := range m.users {
			if asked != "ephemeral" {
				return "another owner has used it"
			}
		}
		if m.changed {
			return "it was changed after its last owner"
		}
	}
	return ""
}

// mustGo says whether gc without limits has to take it, so that keeping everything does not pass.
func (m *modelDB) mustGo() bool {
	return m.simple && !m.open() && (m.session == "ephemeral" || m.session == "0s" || m.session == "1h" && m.aged)
}

// A play is one random sequence on a few names.
type play struct {
	tree
	random   *rand.Rand
	dbs      []*modelDB
	log      []string
	removals int
}

func pick[T any](p *play, from ...T) T { return from[p.random.IntN(len(from))] }

func (p *play) note(format string, args ...any) { p.log = append(p.log, fmt.Sprintf(format, args...)) }

func (p *play) openOwner(m *modelDB) {
	label, lifetime := pick(p, "web", "web", "job"), pick(p, "ephemeral", "ephemeral", "ephemeral", "0s", "1h", "", "", "none", "keep")
	if lifetime == "keep" && p.random.IntN(3) > 0 { // after keep, little else is tested
		lifetime = "ephemeral"
	}
	p.note("%s opens %s with %q", label, m.path, lifetime)
	m.simple = !m.managed && m.guest == nil && m.foreign == nil
	asked := lifetime
	if asked == "" {
		asked = "none"
	}
	if len(m.owners) == 0 {
		m.session = asked
		if m.named[label] != "keep" {
			delete(m.named, label) // an owner that is alone may shorten its own
		}
	}
	if lifetime != "" && (m.named[label] != "1h" || lifetime == "keep") {
		m.named[label] = longer(lifetime, m.named[label])
	}
	m.session, m.users[label] = longer(m.session, asked), asked
	m.owners = append(m.owners, testdb.Start(p, "owner", m.path, lifetime, label))
	m.exists, m.managed, m.crashed, m.changed, m.replaced, m.aged = true, true, false, false, false, false
}

func (p *play) endOwner(m *modelDB, crash bool) {
	p.note("an owner of %s ends, crash=%v", m.path, crash)
	i := p.random.IntN(len(m.owners))
	if crash {
		m.owners[i].Kill()
	} else {
		m.owners[i].Finish()
	}
	m.owners, m.crashed = slices.Delete(m.owners, i, i+1), crash
}

// write changes the file in place, and with keepTime sets its mtime back as "cp -p" does.
func (p *play) write(m *modelDB, keepTime bool) {
	p.note("%s is written, keepTime=%v", m.path, keepTime)
	before, err := osfile.Anywhere.Stat(m.path)
	testdb.Must(p, err)
	for after := before; after.Changed == before.Changed; after, _ = osfile.Anywhere.Stat(m.path) { // file times are coarse
		testdb.Must(p, testdb.Write(m.path))
	}
	if keepTime {
		testdb.Must(p, os.Chtimes(m.path, time.Time{}, time.Unix(0, before.Modified)))
	}
	// What a program without ownerdb writes just after a crash cannot be told from the owner's last write.
	m.changed = m.changed || len(m.owners) == 0 && (!m.crashed || m.guest != nil)
	m.aged, m.simple = m.aged && !m.managed && keepTime, false
}

// replace gives the name to another file, whose mtime is old.
func (p *play) replace(m, from *modelDB, rename bool) {
	p.note("%s takes the place of %s, rename=%v", from.path, m.path, rename)
	source := from.path
	if rename {
		from.exists, from.simple = false, false
	} else {
		source = p.make("copy", "", day)
	}
	testdb.Must(p, os.Rename(source, m.path))
	m.exists, m.replaced, m.simple, m.aged = true, true, false, !m.managed
}

func (p *play) collect() {
	policy := cleanup.Policy{Unmanaged: p.random.IntN(3) == 0, IgnoreLifetimes: p.random.IntN(4) == 0}
	switch p.random.IntN(6) {
	case 0:
		policy.OlderThan = new(pick(p, 0, 30*time.Minute))
	case 1:
		policy.MaxSize, policy.MinIdle = new(int64(1)), pick(p, nil, new(time.Duration(0)))
	}
	options := cleanup.GCOptions{Policy: policy, DryRun: p.random.IntN(8) == 0, States: p.random.IntN(2) == 0}
	p.note("gc %+v: %v", options, p.gc(options))
	for _, m := range p.dbs {
		_, err := os.Stat(m.path)
		removed := m.exists && err != nil
		if why := m.mustSurvive(policy); removed && (why != "" || options.DryRun) {
			p.Fatalf("%s was removed, though %s:\n%s", m.path, why, strings.Join(p.log, "\n"))
		}
		if m.exists && !removed && m.mustGo() && !options.DryRun && policy.OlderThan == nil && policy.MaxSize == nil {
			p.Fatalf("%s is still there:\n%s", m.path, strings.Join(p.log, "\n"))
		}
		if removed {
			p.removals++
		}
		if _, sidecarErr := os.Stat(m.path + sidecar.Suffix); err != nil && sidecarErr != nil {
			if !removed && m.promised("keep") {
				p.Fatalf("%s has lost its keep:\n%s", m.path, strings.Join(p.log, "\n"))
			}
			*m = newModelDB(m.path)
		}
		m.crashed = m.crashed && (options.DryRun || m.guest != nil)
	}
}

func (p *play) step() {
	m, other := pick(p, p.dbs...), pick(p, p.dbs...)
	switch n := p.random.IntN(20); {
	case n < 4:
		p.openOwner(m)
	case n < 10 && len(m.owners) > 0:
		p.endOwner(m, n < 6)
	case n < 13:
		p.collect()
	case n == 13 && m.guest != nil:
		p.note("the guest leaves %s", m.path)
		m.guest.Release()
		m.guest, m.crashed = nil, m.crashed && len(m.owners) > 0
	case n == 13 && m.exists:
		p.note("a guest opens %s", m.path)
		guest, err := testdb.Claim(m.path, "", claim.Request{Role: sidecar.RoleGuest, Passive: true})
		testdb.Must(p, err)
		p.Cleanup(guest.Release)
		m.guest, m.simple = guest, m.simple && len(m.owners) == 0
	case n == 14 && m.foreign != nil:
		p.note("the program without ownerdb leaves %s", m.path)
		m.foreign.Kill()
		m.foreign = nil
	case n == 14 && m.exists:
		p.note("a program without ownerdb opens %s", m.path)
		m.foreign = testdb.Start(p, "plain", m.path)
	case n < 17 && m.exists:
		p.write(m, n == 16)
	case n < 19 && m != other && other.exists && !m.open() && !other.open():
		p.replace(m, other, n == 18)
	case m.exists && !m.open() && !m.changed && !m.replaced && !m.crashed:
		p.note("%s ages", m.path)
		testdb.Must(p, testdb.Age(m.path, 2*time.Hour))
		m.aged = true
	}
}

func newModelDB(path string) modelDB {
	return modelDB{path: path, named: map[string]string{}, users: map[string]string{}}
}

func TestModel(t *testing.T) {
	if runtime.GOOS == "windows" { // each step costs several times as much
		*modelSeeds = (*modelSeeds + 3) / 4
	}
	var removals atomic.Int64
	var plays sync.WaitGroup
	running := make(chan struct{}, 8) // they mostly wait
	for seed := range uint64(*modelSeeds) {
		running <- struct{}{}
		plays.Go(func() {
			defer func() { <-running }()
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				p := &play{tree: newTree(t), random: rand.New(rand.NewPCG(seed, 9))}
				for _, name := range []string{"a.db", "b"} {
					p.dbs = append(p.dbs, new(newModelDB(p.path(name))))
				}
				for range 80 {
					p.step()
				}
				removals.Add(int64(p.removals))
			})
		})
	}
	plays.Wait()
	if removals.Load() < int64(*modelSeeds)/2 && !t.Failed() {
		t.Fatalf("only %d removals, so little was tested", removals.Load())
	}
	t.Log(removals.Load(), "removals")
}
