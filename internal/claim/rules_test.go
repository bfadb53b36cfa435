package claim

import (
	"strings"
	"testing"

	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

func TestLifetimeRules(t *testing.T) {
	// Each claim is OWNER=LIFETIME, or OWNER if it names none. With "+" before it, it overlaps the one before.
	for claims, want := range map[string]string{
		"a=14d a=1d":               "1d",
		"a=14d a=ephemeral":        "ephemeral",
		"a=14d a":                  "none",
		"a=14d +a=1d":              "14d",
		"a=14d b=1d":               "14d",
		"a=none b=1d":              "none",
		"a b=1d":                   "1d",
		"a b=ephemeral":            "none",
		"a b=1d b=ephemeral":       "none",
		"a +b=1d":                  "none",
		"a +b=1d b=1d":             "none",
		"a=1d +b a=1d":             "none",
		"a=14d b a=14d":            "14d",
		"a=14d b c=1s":             "14d",
		"a=14d b=30d b=1d":         "14d",
		"a=ephemeral +b=ephemeral": "ephemeral",
		"a=ephemeral b=ephemeral":  "ephemeral",
		"a=keep a=1d":              "keep",
		"a=5d b=4d c=3d d=2d e=1d a=1s b=1s c=1s d=1s":                  "2d",
		"z a=ephemeral b=ephemeral c=ephemeral d=ephemeral e=ephemeral": "none",
	} {
		var h sidecar.Header
		for claim := range strings.FieldsSeq(claims) {
			claim, overlap := strings.CutPrefix(claim, "+")
			name, asked, named := strings.Cut(claim, "=")
			l, _ := lifetime.Parse(asked)
			if !overlap {
				h = family.OwnersClosed(h, new(family.Files))
			}
			h = grant(h, wish{name, l, named}, overlap)
		}
		if got := h.Lifetime.String(); got != want {
			t.Errorf("%s: got %s, want %s", claims, got, want)
		}
	}
}
