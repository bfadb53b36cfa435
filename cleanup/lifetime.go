package cleanup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/ownerdb/ownerdb/internal/claim"
	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/sidecar"
	"github.com/ownerdb/ownerdb/owner"
)

// ParseLifetime reads "ephemeral", "keep", "none" or a duration.
func ParseLifetime(s string) (Lifetime, error) { return owner.ParseLifetime(s) }

// ParseDuration reads a duration as people type it: 90m, 14d, 2w, 1d12h, 0.
func ParseDuration(s string) (time.Duration, error) { return lifetime.ParseDuration(s) }

// surveyOne refuses a path that is a directory.
func surveyOne(ctx context.Context, path string, options Options) (*survey, error) {
	s, err := newSurvey(ctx, []string{path}, options, Policy{}.judge)
	if err == nil && s.roots[0].isDir {
		err = fmt.Errorf("%s is a directory; name one database", path)
	}
	return s, err
}

// Describe is [Inspect] for a path that must be one database.
func Describe(ctx context.Context, path string, options Options) (Database, error) {
	return describe(ctx, path, options, (*survey).lookAtAllAndBars)
}

func describe(ctx context.Context, path string, options Options, look func(*survey) (*findings, error)) (Database, error) {
	s, err := surveyOne(ctx, path, options)
	if err != nil {
		return Database{}, err
	}
	found, err := look(s)
	switch report := found.report(); {
	case err != nil:
		return Database{}, err
	case len(report.Unreadable) > 0:
		return Database{}, fmt.Errorf("%s: %s", path, report.Unreadable[0].Reason)
	case len(report.Databases) > 0:
		return report.Databases[0], nil
	case len(report.LoneSidecars) > 0:
		return Database{}, fmt.Errorf("%s is not there, only its sidecar: %w", path, fs.ErrNotExist)
	}
	return Database{}, fmt.Errorf("%s is no database", path)
}

// SetLifetime gives a database a lifetime that no open changes. With nil it leaves the choice to the next owner
// again, and a database that no owner has ever opened is unmanaged again. The database may be in use.
//
// Like an owner's, "ephemeral" lapses if another program changes the file, and it and a duration
// lapse if another file takes the name.
func SetLifetime(ctx context.Context, path string, l *Lifetime) error {
	if err := checkLifetime(l); err != nil {
		return err
	}
	s, err := surveyOne(ctx, path, Options{})
	if err != nil {
		return err
	}
	return setLifetime(ctx, s.roots[0].path, l)
}

// SetLifetimes is [SetLifetime] for every database at or below paths. It goes on after a database that fails,
// and returns all those errors, with a report as [Inspect] gives afterwards. In a directory, it passes over files
// that are not known to be databases, and over what is in a trash. A folder in [Report.Unreadable] has been left as it was.
func SetLifetimes(ctx context.Context, paths []string, l *Lifetime, options Options) (*Report, error) {
	if err := checkLifetime(l); err != nil {
		return nil, err
	}
	s, err := newSurvey(ctx, paths, options, Policy{}.judge)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	var errs []error
	searched := s.walk(func(e *entry, _ *folder, place family.Place) []string {
		strangers := s.look(e, place, never)
		var err error
		switch {
		case e.named || e.isDatabase && !e.InTrash:
			err = setLifetime(ctx, e.Path, l)
		case e.unread && e.Action != "" && !e.InTrash:
			err = fmt.Errorf("cannot record the lifetime of %s: %s", e.Path, e.Reason)
		}
		mu.Lock()
		defer mu.Unlock()
		errs = append(errs, err)
		return strangers
	}, nil)
	found, err := s.lookAtAllAndBars()
	// The lifetimes in a folder that the first walk has missed are not set, even if it can be searched now.
	found.unreadable = append(found.unreadable, searched.unreadable...)
	slices.SortStableFunc(found.unreadable, func(a, b Problem) int { return cmp.Compare(a.Path, b.Path) })
	found.unreadable = slices.CompactFunc(found.unreadable, func(a, b Problem) bool { return a.Path == b.Path })
	return found.report(), errors.Join(append(errs, err)...)
}

func checkLifetime(l *Lifetime) error {
	if l != nil && !lifetime.Lifetime(*l).Valid() {
		return fmt.Errorf("%v is no lifetime", l)
	}
	return nil
}

func setLifetime(ctx context.Context, resolved string, l *Lifetime) error {
	// Any file that has a sidecar can be kept, whatever it has come to hold.
	request := claim.Request{Role: sidecar.RoleOwner, Wait: claim.DefaultWait, Verify: !family.Exists(resolved + sidecar.Suffix)}
	c, err := claim.Acquire(ctx, resolved, request)
	if err != nil {
		return err
	}
	defer c.Release()
	if err := c.SetLifetime((*lifetime.Lifetime)(l)); err != nil {
		return fmt.Errorf("cannot record the lifetime of %s: %w", resolved, err)
	}
	return nil
}
