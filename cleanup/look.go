package cleanup

import (
	"context"
	"errors"
	"io/fs"
	"sync"
	"time"
	"unique"

	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/inuse"
	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
	"github.com/ownerdb/ownerdb/owner"
)

// A survey is one call's look at its paths.
type survey struct {
	Options
	ctx           context.Context
	rule          rule
	prober        *inuse.Prober
	roots         []root
	exclude       exclusions
	oneFilesystem bool
	evicting      bool // there is a limit on the size

	ended  sync.Map // proc.ID to whether that process has ended
	copied func(bytes int64)
}

func newSurvey(ctx context.Context, paths []string, options Options, rule rule) (*survey, error) {
	s := &survey{Options: options, ctx: ctx, rule: rule, prober: inuse.NewProber(options.TrustLocks)}
	s.copied = family.Tally(options.Copying)
	return s, s.resolve(paths)
}

// An entry is a database of the report, with what it takes to come back to it. One whose Action is empty
// is no database, or no longer there, and is left out of the report.
type entry struct {
	Database
	folder unique.Handle[osfile.ID] // half the size of an ID, and there may be a million entries
	named  bool                     // the caller gave this very path

	needsScan      bool // a process scan may name a holder, or settle the state
	holderStays    bool // the holder has a lock, so it is not just passing by
	heldForTheDead bool // every process that its stamps name has ended
	needsRecovery  bool // an owner or a removal has died, and left something undone
	loneSidecar    bool
	isDatabase     bool // its file is there, and is known to be a database
	linked         bool // its file has another name too
	unread         bool // reading its files has failed
	mayMakeRoom    bool // the policy lets it go if the rest do not fit
	// evicted says that it was chosen to make room. That holds only as long as LastUsed stays as it is.
	evicted bool
	// refusals counts the removals that found it open. If a scan finds nobody each time, the holder is hidden from it.
	refusals uint8
}

// folderID returns the ID of the folder in which the walk found e, or zero if no walk did.
func (e *entry) folderID() osfile.ID {
	if e.folder == (unique.Handle[osfile.ID]{}) {
		return osfile.ID{}
	}
	return e.folder.Value()
}

// When to open a database in order to learn its state.
type asking uint8

const (
	never asking = iota
	ifDue
	always
)

// look judges what is at a place, and writes nothing. It returns the strangers among the family.
func (s *survey) look(e *entry, place family.Place, ask asking) (strangers []string) {
	f := new(family.Family)
	f.Look(s.ctx, s.prober, place)
	if f.Class != family.Foreign && ask == always {
		f.Ask(s.ctx)
	}
	s.judge(e, f)
	if ask == ifDue && e.Due {
		f.Ask(s.ctx)
		s.judge(e, f)
	}
	return f.Strangers
}

// lock fences a database that an earlier look has judged, and judges it again.
// It returns nil, and holds nothing, unless the database is free.
func (s *survey) lock(e *entry, place family.Place, role sidecar.Role, label string) *family.Locked {
	locked, answer := family.Lock(s.ctx, s.prober, place, role, label)
	switch {
	case locked != nil:
		seen := e.Bytes
		if s.judge(e, &locked.Family); e.Cause == CauseInterrupted {
			e.Bytes = max(e.Bytes, seen) // with the files that were aside
		}
		if e.Action != "" {
			return locked
		}
		locked.Release()
	case answer.State == inuse.InUse:
		e.inUse()
	case errors.Is(answer.Why, fs.ErrNotExist): // its folder may have been removed
		if s.look(e, place, never); e.Action != "" {
			e.unknown(answer.Why)
		}
	default:
		e.unknown(answer.Why)
		e.needsScan = answer.NeedsScan
	}
	return nil
}

// judge replaces an entry with the verdict on a family.
func (s *survey) judge(e *entry, f *family.Family) {
	before := *e
	*e = entry{folder: e.folder, named: e.named, refusals: e.refusals}
	e.Path, e.Shrunk = f.Dir.Join(f.Name), before.Shrunk
	if f.Class == family.Foreign || s.exclude.matchFamily(f) {
		return
	}
	now, header := time.Now(), f.Header()
	facts := factsOf(f, &header, now)
	facts.evicted = before.evicted && before.LastUsed.Equal(facts.lastUsed)

	e.PathBytes, e.Bytes, e.Owners = pathBytes(e.Path), f.Size(), []Holder{}
	e.Managed, e.Lifetime, e.LastUsed = facts.managed, Lifetime(facts.lifetime), facts.lastUsed
	e.InTrash, e.isDatabase = header.Trash.In, facts.exists && uninstallRule(facts, now) == CauseUninstall
	e.SetBy, e.SetByHand, e.Lapsed = setBy(&header), header.Fixed, lapses[header.Lapse]
	e.State = [...]State{inuse.Free: Free, inuse.Unknown: Unknown, inuse.InUse: InUse}[f.Answer.State]
	e.evicted, e.loneSidecar = facts.evicted, !facts.exists && !facts.companions && f.Asides.Present() == 0
	e.linked, e.unread = f.Files[family.DB].Linked, f.Err != nil
	e.Action, e.Cause = Kept, s.rule(facts, now)
	e.Reason, e.Due = e.Cause.describe()
	if !e.Due && s.evicting {
		facts.evicted = true
		e.mayMakeRoom = s.rule(facts, now) == CauseSize
	}
	if e.Cause == CauseNoLifetime && e.Lapsed != "" {
		e.Reason = "its lifetime has lapsed, because " + e.Lapsed
	}

	if e.State == InUse || f.Answer.ByScan && e.refusals > 1 {
		e.inUse()
		e.Owners = s.owners(f.Sidecar.Stamps)
		if f.Lent {
			if by, _, _ := sidecar.Barred(e.Path); by.PID != 0 {
				by.Label = fenceLabel
				e.Owners = append(e.Owners, withUser(by))
			}
		}
		e.needsScan, e.holderStays = len(e.Owners) == 0, f.Answer.Settled
		e.heldForTheDead = len(e.Owners) == 0 && len(f.Sidecar.Stamps) > 0
		return
	}
	e.describePast(f, &header)
	e.needsScan = f.Answer.NeedsScan // a holder that it finds settles any doubt
	doubt := f.Doubt()
	if doubt == nil {
		doubt, e.needsRecovery = f.Answer.Why, f.NeedsRecovery()
	}
	switch {
	case doubt != nil && (e.State != "" || e.Due || e.Lifetime.Kind == owner.Unreadable || f.Err != nil):
		// What cannot be read may be due.
		unread := f.Sidecar.Content == sidecar.Newer || f.Err != nil && f.Sidecar.Content != sidecar.Valid
		e.Due = e.Cause != CauseFree && (e.Due || unread)
		e.unknown(doubt)
	case e.Due:
		e.Action = WouldRemove
	}
}

// factsOf gathers what a verdict rests on. header is the family's, as it holds now.
func factsOf(f *family.Family, header *sidecar.Header, now time.Time) facts {
	present, content := f.Files.Present(), f.Sidecar.Content
	unreadable := f.Err != nil && content != sidecar.Valid
	facts := facts{
		exists:      present.Has(family.DB),
		companions:  present&family.Companions != 0,
		interrupted: f.HalfRemoved(),
		setAside:    f.UsedAside(),
		recognised:  f.Class == family.Database,
		named:       f.Named,
		encrypted:   f.Named && f.LooksEncrypted(),
		managed:     header.Managed || content == sidecar.Damaged || content == sidecar.Newer || unreadable && f.Seen&family.HasSidecar != 0,
		lifetime:    header.Lifetime,
		floor:       header.Floor(),
	}
	if content == sidecar.Blank || content == sidecar.Damaged || content == sidecar.Newer || unreadable {
		facts.lifetime = lifetime.Lifetime{Kind: lifetime.Unknown}
	}
	if used := max(header.Closed, f.Files.Written()); used != 0 {
		facts.lastUsed = time.Unix(0, used)
	}
	if (header.Open || f.Sidecar.Held) && facts.lastUsed.Before(now) { // an owner that did not close may have died just now
		facts.lastUsed = now
	}
	return facts
}

var lapses = map[sidecar.Lapse]string{
	sidecar.Replaced:     "another file has taken the database's name",
	sidecar.Changed:      "the file was changed after its last owner had closed it",
	sidecar.GuestOutlast: "a guest could write to it after its last owner had died",
	sidecar.Rescued:      "it was brought back from the trash",
}

// setBy names the owner whose lifetime holds, unless no owner has named any.
func setBy(h *sidecar.Header) string {
	if h.Fixed || h.Trash.In || h.Lapse != sidecar.NoLapse || !h.Owners[0].Binding {
		return ""
	}
	for _, u := range h.Owners {
		if u.ID != 0 && u.Lifetime == h.Lifetime {
			return u.Name
		}
	}
	return ""
}

func (e *entry) inUse() {
	e.State, e.Action, e.Cause, e.Reason, e.needsScan = InUse, Kept, CauseInUse, "in use", true
}

func (e *entry) unknown(why error) {
	e.State, e.Action, e.Cause, e.Reason = Unknown, Kept, CauseUnknown, explain(why)
	e.NeedsTrust = errors.As(why, new(inuse.Doubt))
}

// spare keeps a free database that was due.
func (e *entry) spare(reason string) { e.Action, e.Cause, e.Reason = Kept, CauseFree, reason }

// removed records what [family.Remove] has said.
func (e *entry) removed(err error) {
	switch {
	case err == nil:
		e.Action = Removed
	case errors.Is(err, family.ErrInUse):
		e.refusals++
		e.inUse()
	case errors.Is(err, family.ErrCalledOff):
		e.spare(err.Error())
	default:
		e.Action, e.Cause, e.Reason = Failed, CauseFailed, explain(err)
	}
}

// explain adds to an error what would settle it.
func explain(err error) string {
	if errors.Is(err, fs.ErrPermission) {
		return err.Error() + "; run as the database's user or as root"
	}
	return err.Error()
}

// lookAtAll judges everything below the roots, and writes nothing. enter is as for walk.
func (s *survey) lookAtAll(enter func(f *folder, exposed bool) error) (*findings, error) {
	found := s.walk(func(e *entry, _ *folder, place family.Place) []string { return s.look(e, place, always) }, enter)
	s.findHolders(found.entries)
	return found, s.ctx.Err()
}

// findings are a report in the making.
type findings struct {
	entries          []*entry // sorted by path
	unreadable       []Problem
	otherFilesystems []string
	drafts           []string // the paths of copies that are being written, or were abandoned
}

func (found *findings) report() *Report {
	r := &Report{
		Databases:  make([]Database, 0, len(found.entries)),
		Unreadable: found.unreadable, OtherFilesystems: found.otherFilesystems,
	}
	for _, e := range found.entries {
		switch {
		case e.Action == "":
		case e.loneSidecar && e.State != InUse && e.State != Unknown:
			d := e.Database
			d.Path += sidecar.Suffix
			d.PathBytes = pathBytes(d.Path)
			r.LoneSidecars = append(r.LoneSidecars, d)
		default:
			r.Databases = append(r.Databases, e.Database)
		}
	}
	return r
}

// state is the [Report.State] of the report.
func (found *findings) state() State {
	state := Free
	if len(found.unreadable) > 0 {
		state = Unknown
	}
	for _, e := range found.entries {
		if e.Action != "" && state != InUse && (e.State == InUse || e.State == Unknown) {
			state = e.State
		}
	}
	return state
}

// unchanged returns the report of a call that removes nothing after all.
func (found *findings) unchanged() *Report {
	for _, e := range found.entries {
		if e.Action == WouldRemove {
			e.spare(string(CauseFree))
		}
	}
	return found.report()
}

// due returns the paths of the databases that would be removed.
func (found *findings) due() map[string]bool {
	paths := map[string]bool{}
	for _, e := range found.entries {
		if e.Action == WouldRemove && !e.loneSidecar {
			paths[e.Path] = true
		}
	}
	return paths
}
