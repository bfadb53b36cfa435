package timefmt

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestParseReadsWhatEachLayoutWrites(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		zone := time.FixedZone("ABC", (random.IntN(113)-56)*15*60)
		when := time.Unix(random.Int64N(250e9)-30e8, random.Int64N(1e9)).In(zone)
		for _, layout := range []string{Default, GoString, time.RFC3339Nano, time.RFC3339, time.DateTime, time.DateOnly, "2006-01-02T15:04"} {
			text := when.Format(layout)
			want, err := time.Parse(layout, text)
			got, ok := Parse([]byte(text), nil)
			if err != nil || !ok || got.Format(time.RFC3339Nano) != want.Format(time.RFC3339Nano) {
				t.Fatalf("%q: got %v, %v; want %v, %v", text, got, ok, want, err)
			}
		}
	}
}

func TestParseReadsTimeString(t *testing.T) {
	now := time.Now() // its String has a monotonic reading
	for _, when := range []time.Time{now, now.In(time.FixedZone("", -9000)), now.In(time.FixedZone("my zone", 3600))} {
		if got, ok := Parse([]byte(when.String()), nil); !ok || !got.Equal(when) {
			t.Errorf("%q: got %v, %v", when.String(), got, ok)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for _, text := range []string{
		"", "soon", "2020", "2020-1-02", "2021-02-29", "2020-13-01", "2020-01-02 ", "2020-01-02 24:00",
		"2020-01-02 03:04:60", "2020-01-02 03:04:05.", "2020-01-02 03:04:05+1", "2020-01-02 03:04:05 or so",
	} {
		if got, ok := Parse([]byte(text), nil); ok {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}
