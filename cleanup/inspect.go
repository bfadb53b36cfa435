package cleanup

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ownerdb/ownerdb/internal/handles"
	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// A survey is one call's look at its paths.
type survey struct {
	Options
	ctx           context.Context
	rule          rule
	roots         []root
	exclude       exclusions
	oneFilesystem bool

	own     func() osfile.Own
	mounts  sync.Map        // device to osfile.Mount
	stale   sync.Map        // proc.ID to bool
	scanned handles.Files   // what the last process scan looked for
	holders handles.Holders // and what it found
	scanErr error
}

func newSurvey(ctx context.Context, paths []string, options Options, rule rule) (*survey, error) {
	s := &survey{Options: options, ctx: ctx, rule: rule, own: sync.OnceValue(osfile.ListOwn)}
	return s, s.resolve(paths)
}

// origin is what it takes to look at a database again.
type origin struct {
	folder    osfile.ID
	evicted   int64 // the LastUsed that it had when it was chosen to make room
	which     sidecar.Set
	named     bool // the caller gave this very path
	foreign   bool // something else has the sidecar's name
	unnamed   bool // a process scan may name a holder, or settle the state
	locked    bool // the unnamed holder has a lock, so it is no passing handle
	evictable bool // only its size and its idle time keep it
	chores    bool // there is a clock to start or a mark to deal with
}

// A sighting is a family as it was found, with or without a fence.
type sighting struct {
	target
	view   sidecar.View
	family sidecar.Family
	asides sidecar.Family
	evidence
}

// stat describes the family's files, after its sidecar has been read.
func (g *sighting) stat(which sidecar.Set) (err error) {
	if g.view.Header.Removing {
		which = sidecar.Everything
	}
	if g.family, err = sidecar.StatFamily(g.at.Dir, g.name, which|sidecar.HasDB, sidecar.Member.Name); err != nil {
		return err
	}
	if g.view.Header.Removing || g.which&sidecar.HasAside != 0 {
		g.asides, err = sidecar.StatFamily(g.at.Dir, g.name, sidecar.Everything, sidecar.Member.Aside)
	}
	return err
}

// subject returns the file whose handles decide whether the family is open.
func (g *sighting) subject() (name string, file sidecar.File) {
	if !g.family[sidecar.DB].Exists && g.asides[sidecar.DB].Exists {
		return sidecar.DB.Aside(g.name), g.asides[sidecar.DB]
	}
	for m := range sidecar.Members {
		if g.family[m].Exists {
			return m.Name(g.name), g.family[m]
		}
	}
	return g.name, file
}

// claimed reports whether the database is the very file that an owner last claimed.
func (g *sighting) claimed() bool {
	return g.view.Header.Managed && g.view.Header.File == g.family[sidecar.DB].Identity()
}

// debris reports whether the aside files are just those of the marked removal.
func (g *sighting) debris() bool {
	h := &g.view.Header
	return h.Condemns(&g.asides, sidecar.Everything) && (g.family[sidecar.DB].Exists || h.Condemns(&g.family, sidecar.Companions))
}

// suspect reports whether the family counts as a database even without SQLite's header.
func (g *sighting) suspect() bool {
	extension := strings.ToLower(filepath.Ext(g.name))
	usual := slices.Contains([]string{".db", ".sqlite", ".sqlite3", ".db3", ".s3db", ".sl3", ".sqlitedb"}, extension)
	switch present := g.family.Present(); {
	case g.view.Held || g.view.Content > sidecar.Blank || g.asides.Present() != 0:
		return true
	case present.Has(sidecar.DB):
		return usual || g.named || present != sidecar.HasDB
	default:
		return usual && present != 0
	}
}

func (g *sighting) facts(now time.Time) facts {
	h, present := &g.view.Header, g.family.Present()
	f := facts{
		exists:      present.Has(sidecar.DB),
		companions:  present&sidecar.Companions != 0,
		interrupted: h.Condemns(&g.family, sidecar.Everything) && g.debris(),
		setAside:    g.asides.Present() != 0 && !g.debris(),
		recognised:  g.claimed() || g.head.IsSQLite(),
		managed:     h.Managed || g.view.Content == sidecar.Damaged || g.view.Content == sidecar.Newer,
		lifetime:    h.Effective(&g.family),
		lastUsed:    time.Unix(0, max(h.Closed, g.family.Touched())),
	}
	if content := g.view.Content; content == sidecar.Blank || content == sidecar.Damaged || content == sidecar.Newer {
		f.lifetime = Lifetime{Kind: lifetime.Unknown}
	}
	if (h.Open || g.view.Held) && f.lastUsed.Before(now) { // an owner that did not close may have died just now
		f.lastUsed = now
	}
	f.evicted = g.evicted != 0 && g.evicted == f.lastUsed.UnixNano()
	return f
}

// depth says when inspect opens the database to learn its state.
type depth uint8

const (
	never depth = iota
	ifDue
	always
)

// inspect judges a target without writing anything. It reports false for what is no database.
func (s *survey) inspect(t target, probe depth) (Database, bool) {
	g := sighting{target: t}
	var err error
	if t.which&sidecar.HasSidecar != 0 {
		g.view, err = sidecar.Test(s.ctx, t.at.Dir, t.name)
	}
	if statErr := g.stat(t.which); err == nil {
		err = statErr
	}
	suspect := err != nil || g.suspect()
	db := g.family[sidecar.DB]
	// A database is a whole number of pages, which spares opening most other files.
	sniff := db.Exists && !g.claimed() && (suspect || db.Size > 0 && db.Size%512 == 0)
	switch {
	case g.view.Held:
		g.state = InUse
	case !suspect && !sniff:
		return g.unlisted(), false
	case sniff || err != nil || probe == always || probe == ifDue && s.due(&g):
		name, file := g.subject()
		g.evidence = s.probe(t.at, name, file, sniff, suspect)
		if g.other {
			return g.unlisted(), false
		}
		if err == nil && probe != always && (probe == never || !s.due(&g)) && g.head != (sidecar.Head{}) {
			g.evidence = evidence{head: g.head} // nobody asked, so no scan is spent on it
		}
	}
	return s.verdict(&g, err), true
}

func (g *sighting) unlisted() Database {
	return Database{origin: origin{foreign: g.view.Content == sidecar.Foreign}}
}

func (s *survey) due(g *sighting) bool {
	now := time.Now()
	_, due := s.rule(g.facts(now), now).describe()
	return due
}

// doubt returns what keeps a free-looking family from being known to be free, or "".
func (s *survey) doubt(g *sighting, err error) string {
	const trust = "; if nothing uses it from there, --trust-locks settles it"
	switch {
	case err != nil:
		return explain(err)
	case g.view.Content == sidecar.Newer:
		return "its sidecar has a newer format; use a newer ownerdb"
	case s.TrustLocks:
	case g.view.Elsewhere != nil:
		return fmt.Sprintf("%q on %q opened it over a shared mount and has not closed it%s", g.view.Elsewhere.Label, g.view.Elsewhere.Host, trust)
	default:
		name, file := g.subject()
		if mount, err := s.mount(g.at, name, file); err != nil {
			return explain(err)
		} else if mount.Shared != "" {
			return "it is on " + mount.Shared + ", where locks taken on another machine or mount may not show" + trust
		}
	}
	return ""
}

// verdict turns a sighting into a result. err is what went wrong while looking.
func (s *survey) verdict(g *sighting, err error) Database {
	now := time.Now()
	f := g.facts(now)
	d := Database{
		Path: g.at.Join(g.name), State: g.state, Managed: f.managed, Lifetime: f.lifetime,
		Bytes: g.family.Size() + g.asides.Size() + g.view.Size, Action: Kept, Cause: s.rule(f, now),
		Owners: []Holder{}, origin: g.origin,
	}
	if f.lastUsed.UnixNano() != 0 {
		d.LastUsed = f.lastUsed
	}
	if g.view.Held && !f.exists { // "run" has declared it for a database that is still to come
		d.Lifetime = g.view.Header.Lifetime
	}
	d.Reason, d.Due = d.Cause.describe()
	d.evictable = d.Cause == CauseFits || d.Cause == CauseRecent
	d.foreign, d.unnamed, d.chores = g.view.Content == sidecar.Foreign, g.unscanned, false
	if g.state == InUse {
		d.inUse()
		d.Owners = s.owners(g.view.Stamps)
		d.unnamed, d.locked = len(d.Owners) == 0, g.hasLock || g.ours
		return d
	}
	if err != nil {
		d.Lifetime, d.Managed = Lifetime{Kind: lifetime.Unknown}, g.which&sidecar.HasSidecar != 0
		if g.view.Content == sidecar.Valid {
			d.Lifetime = f.lifetime
		}
	}
	doubt := s.doubt(g, err)
	if doubt == "" {
		doubt = g.why
		d.chores = g.view.Header.Open || g.view.Header.Removing || g.asides.Present() != 0
	}
	switch {
	case doubt != "" && (g.state != "" || d.Due || d.Lifetime.Kind == lifetime.Unknown):
		// What cannot be read may be due.
		d.Due = d.Cause != CauseFree && (d.Due || g.view.Content == sidecar.Newer || err != nil && g.view.Content != sidecar.Valid)
		d.unknown(doubt)
	case d.Due:
		d.Action = WouldRemove
	}
	return d
}
