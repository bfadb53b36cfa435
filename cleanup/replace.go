package cleanup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/osfile"
)

// ReplaceOptions are the options of [Replace].
type ReplaceOptions struct {
	CheckOptions
	// Write fills the empty file at draft with a whole database, made from the one at source.
	// It is called before anything is fenced.
	Write func(source, draft string) error
	// Fold, if set, is called as by [Guard.Fold], so that what is kept is one file.
	Fold func(path string) error
}

// Replace is the part of upkeep.Restore that needs no SQLite. It has a new database written beside the one at path,
// fences that one, and swaps the two.
func Replace(ctx context.Context, source, path string, options ReplaceOptions) (*Report, error) {
	mapping, err := family.Map(source, path)
	if err != nil {
		return nil, err
	}
	like, err := osfile.Anywhere.Stat(mapping.From)
	if err != nil {
		return nil, err
	}
	if !like.Mode.IsRegular() {
		return nil, fmt.Errorf("%s is no file; name one database", source)
	}
	if db, as := family.Split(mapping.To); as != family.HasDB && family.Exists(db) {
		return nil, fmt.Errorf("%s is part of the database %s; name that instead", path, db)
	}
	if err := mapping.MakeFolders(mapping.From); err != nil {
		return nil, err
	}
	clearEarlierTries(ctx, mapping.To, options.Options)
	draft, err := family.NewDraft(mapping.To)
	if err != nil {
		return nil, err
	}
	defer draft.Discard() //nolint:errcheck // the next draft or gc does
	if err := options.Write(mapping.From, draft.Path); err != nil {
		return nil, err
	}
	// The long wait for the disk comes before the fence.
	if err := draft.Sync(); err != nil {
		return nil, err
	}
	options.MissingOK = true
	g, err := fence(ctx, []string{mapping.To}, options.CheckOptions, "ownerdb restore")
	if err != nil {
		return refusedReport(err), err
	}
	defer g.Release()
	like = family.Narrow(like, mapping.From, mapping.To)
	like.Mode |= 0o600 // a backup is often read-only
	restored := &entry{Path: mapping.To, PathBytes: pathBytes(mapping.To), Owners: []Holder{}}
	if len(g.held) == 0 {
		err = draft.PublishLike(like)
	} else {
		restored = g.held[0].entry
		err = g.replace(g.held[0], draft, like, options.Fold)
	}
	if err != nil {
		restored.removed(err)
		g.found.entries = []*entry{restored}
		return g.failedMove(restored, err)
	}
	return describeRestored(ctx, g, restored), nil
}

// clearEarlierTries removes the unfinished copies that killed restores of the database have left.
func clearEarlierTries(ctx context.Context, path string, options Options) {
	entries, _ := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		found := filepath.Join(filepath.Dir(path), entry.Name())
		switch kept, as := family.Split(found); {
		case !strings.HasPrefix(found, path+family.ReplacedInfix):
		case family.IsDraft(found):
			_ = family.DiscardAbandoned(found) // what stays here is left to gc
		case as == family.HasSidecar && !family.Exists(kept):
			_, _ = GC(ctx, []string{kept}, GCOptions{Options: options})
		}
	}
}

// replace swaps a draft in, and records in the entry where the old database is kept.
func (g *Guard) replace(h held, draft *family.Draft, like osfile.Info, fold func(path string) error) error {
	exists := h.Files[family.DB].Exists
	if exists && (h.HasNoise() || h.entry.Action != WouldRemove) {
		return errors.New("it has no SQLite header, so it is encrypted, badly damaged or no database; to replace it, move it away first")
	}
	if fold != nil {
		_ = g.Fold(fold) // a damaged database is the usual reason for a restore, and is kept with its WAL
	}
	keep := family.Destination{Path: h.entry.Path + family.ReplacedInfix + timeInName(), Header: family.IntoTrash, Progress: g.survey.copied}
	err := h.Replace(g.survey.ctx, draft, like, keep)
	if err == nil && exists {
		h.entry.To = keep.Path
	}
	return err
}

// describeRestored reports on the new file, which nobody else can have claimed yet.
func describeRestored(ctx context.Context, g *Guard, before *entry) *Report {
	g.held.release()
	withoutBars := func(s *survey) (*findings, error) { return s.lookAtAll(nil) } // the guard's own still stand
	d, err := describe(context.WithoutCancel(ctx), before.Path, g.survey.Options, withoutBars)
	if err != nil {
		d = before.Database
	}
	d.Action, d.Cause, d.Reason, d.Due = Restored, CauseAsked, reasonsToKeep[CauseAsked], false
	d.To = before.To
	return &Report{Databases: []Database{d}}
}
