package cleanup

import (
	"context"
	"fmt"
	"time"

	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// ParseLifetime reads "ephemeral", "keep", "none" or a duration.
func ParseLifetime(s string) (Lifetime, error) { return lifetime.Parse(s) }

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
	s, err := surveyOne(ctx, path, options)
	if err != nil {
		return Database{}, err
	}
	report, err := s.look(always)
	switch {
	case err != nil:
		return Database{}, err
	case len(report.Unreadable) > 0:
		return Database{}, fmt.Errorf("%s: %s", path, report.Unreadable[0].Reason)
	case len(report.Databases) == 0:
		return Database{}, fmt.Errorf("%s is no database", path)
	}
	return report.Databases[0], nil
}

// SetLifetime gives a database a lifetime that no open changes. With nil it leaves the choice to the
// next owner again. The database may be in use.
func SetLifetime(ctx context.Context, path string, l *Lifetime) error {
	if l != nil && (l.Kind > lifetime.Keep || l.Idle < 0) {
		return fmt.Errorf("%v is no lifetime", l)
	}
	s, err := surveyOne(ctx, path, Options{})
	if err != nil {
		return err
	}
	resolved := s.roots[0].path
	if file, _ := sidecar.StatFile(osfile.Anywhere, resolved); file.Size > 0 && !s.standsAlone(resolved) {
		return fmt.Errorf("%s is no database: it has neither SQLite's header nor a sidecar", path)
	}
	claim, err := sidecar.Acquire(ctx, resolved, sidecar.Request{Role: sidecar.RoleOwner, Wait: sidecar.DefaultWait})
	if err != nil {
		return err
	}
	defer claim.Release()
	if err := claim.SetLifetime(l); err != nil {
		return fmt.Errorf("cannot record the lifetime of %s: %w", path, err)
	}
	return nil
}
