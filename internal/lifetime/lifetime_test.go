package lifetime

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func TestParseDuration(t *testing.T) {
	for in, want := range map[string]time.Duration{
		"0": 0, "0s": 0, "90m": 90 * time.Minute, "14d": 14 * day, "2w": 14 * day, "1d12h": 36 * time.Hour,
		"1.5d": 36 * time.Hour, " 3 days ": 3 * day, "1D 2H": 26 * time.Hour, "250ms": 250 * time.Millisecond,
	} {
		if got, err := ParseDuration(in); got != want || err != nil {
			t.Errorf("ParseDuration(%q) = %v, %v; want %v", in, got, err, want)
		}
	}
	for in, want := range map[string]string{
		"": "empty", "14": "no unit", "-1d": "negative", "1y": "not a unit", "6M": "minutes or months",
		"1,5d": "write it as", "d": "write it as", "1..2h": "not a number", "99999w": "292 years", "15000w15000w": "292 years",
	} {
		if _, err := ParseDuration(in); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseDuration(%q): %v, want an error with %q", in, err, want)
		}
	}
}

func TestLifetimesSurvivePrinting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	all := []Lifetime{{}, {Kind: Ephemeral}, {Kind: Keep}, {Kind: Timed}}
	for range 1000 {
		all = append(all, Lifetime{Timed, time.Duration(random.Int64() >> random.IntN(63))})
	}
	for _, want := range all {
		if got, err := Parse(want.String()); got != want || err != nil {
			t.Fatalf("%+v prints as %v, which reads as %+v, %v", want, want, got, err)
		}
	}
	if _, err := Parse("forever"); err == nil || !strings.Contains(err.Error(), "keep") {
		t.Errorf("forever: %v, want the choices", err)
	}
}
