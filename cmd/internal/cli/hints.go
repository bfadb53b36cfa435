package cli

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/family"
)

// hints say which flag or command would change an outcome. The library's reasons know nothing of those.
var hints = map[cleanup.Cause]string{
	cleanup.CauseKeep:         `"ownerdb lifetime" changes that`,
	cleanup.CauseNoLifetime:   "--older-than or --max-size would remove it",
	cleanup.CauseUnmanaged:    "--unmanaged with --older-than or --max-size would remove it",
	cleanup.CauseNotExpired:   "--ignore-lifetimes with --older-than or --max-size would remove it sooner",
	cleanup.CauseRecent:       "a shorter --older-than or --min-idle would remove it",
	cleanup.CauseFits:         "a smaller --max-size would remove it",
	cleanup.CauseUnreadable:   `"ownerdb lifetime" does that`,
	cleanup.CauseUnrecognised: `"ownerdb fence PATH -- rm PATH" removes it safely`,
	cleanup.CauseLoneKept:     `"ownerdb uninstall" removes it`,
}

// reason returns a database's reason, with what would change the outcome.
func reason(d *cleanup.Database) string {
	if d.NeedsTrust {
		return d.Reason + "; if nothing out of sight uses it, --trust-locks settles it"
	}
	if (d.Cause == cleanup.CauseRecent || d.Cause == cleanup.CauseFits) && d.Lifetime.Expires() {
		return d.Reason + "; gc without --older-than and --max-size would remove it"
	}
	if hint := hints[d.Cause]; hint != "" {
		return d.Reason + "; " + hint
	}
	return d.Reason
}

// lifetimeNote says who set a database's lifetime, or why it has lapsed.
func lifetimeNote(d *cleanup.Database) string {
	switch {
	case d.Cause == cleanup.CauseMoved || d.Cause == cleanup.CauseSetAside:
		return d.Reason
	case d.Lapsed != "":
		return "its lifetime has lapsed, because " + d.Lapsed
	case d.InTrash && strings.Contains(filepath.Base(d.Path), family.ReplacedInfix):
		return `in the trash, since a restore replaced it; "ownerdb restore" puts it back`
	case d.InTrash:
		return `in the trash; "ownerdb move" brings it back`
	case d.SetByHand:
		return `lifetime set with "ownerdb lifetime"`
	case d.SetBy != "":
		return "lifetime set by " + d.SetBy
	}
	return ""
}

// crashNote says what a dead program has left beside a database.
func crashNote(d *cleanup.Database) string {
	var notes []string
	if d.Crashed && d.LastOwner != nil {
		name := cmp.Or(d.LastOwner.Label, filepath.Base(d.LastOwner.Program))
		notes = append(notes, "its last owner, "+name+", crashed")
	} else if d.Crashed {
		notes = append(notes, "its last owner crashed")
	}
	if d.LogBytes > 0 {
		notes = append(notes, size(d.LogBytes)+` are in a leftover WAL or journal; "ownerdb compact" folds that in`)
	}
	return strings.Join(notes, "; ")
}
