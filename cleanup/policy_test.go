package cleanup

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ownerdb/ownerdb/internal/lifetime"
)

const day = 24 * time.Hour

var today = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func TestJudge(t *testing.T) {
	plain, older, all := Policy{}, Policy{OlderThan: new(7 * day)}, Policy{OlderThan: new(7 * day), Unmanaged: true}
	for _, c := range []struct {
		lifetime string
		idle     time.Duration
		policy   Policy
		want     Cause
	}{
		{"ephemeral", 0, plain, CauseEphemeral},
		{"ephemeral", day, older, CauseRecent},
		{"ephemeral", -day, plain, CauseFuture},
		{"14d", 14*day - 1, plain, CauseNotExpired},
		{"14d", 14 * day, plain, CauseExpired},
		{"14d", 8 * day, older, CauseNotExpired},
		{"14d", 14 * day, older, CauseOlder},
		{"14d", 8 * day, Policy{OlderThan: new(7 * day), IgnoreLifetimes: true}, CauseOlder},
		{"14d", 8 * day, Policy{IgnoreLifetimes: true}, CauseNotExpired},
		{"none", time.Minute, Policy{MaxSize: new(int64(0))}, CauseRecent},
		{"1d", 2 * day, older, CauseRecent},
		{"1d", 2 * day, Policy{MaxSize: new(int64(0))}, CauseFits},
		{"none", 999 * day, plain, CauseNoLifetime},
		{"none", 7 * day, older, CauseOlder},
		{"keep", 999 * day, all, CauseKeep},
		{"unknown", 999 * day, all, CauseUnreadable},
		{"unmanaged", 999 * day, older, CauseUnmanaged},
		{"unmanaged", 999 * day, Policy{Unmanaged: true}, CauseUnmanaged},
		{"unmanaged", 999 * day, all, CauseOlder},
	} {
		f := facts{exists: true, recognised: true, lastUsed: today.Add(-c.idle)}
		f.managed = f.lifetime.UnmarshalText([]byte(c.lifetime)) == nil
		f.floor = f.lifetime.Idle
		if got := c.policy.judge(f, today); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestRetentionProperties(t *testing.T) {
	random := rand.New(rand.NewPCG(2027, 1))
	coin := func() bool { return random.IntN(2) == 0 }
	span := func() time.Duration { return time.Duration(random.IntN(6)) * day }
	removals := 0
	for range 20000 {
		f := facts{
			exists: true, companions: coin(), recognised: coin(), managed: coin(), evicted: coin(),
			lifetime: lifetime.Lifetime{Kind: lifetime.Kind(random.IntN(5)), Idle: span()}, lastUsed: today.Add(day - span()),
		}
		f.floor = f.lifetime.Idle
		p := Policy{Unmanaged: coin(), IgnoreLifetimes: coin()}
		if coin() {
			p.OlderThan = new(span())
		}
		if coin() {
			p.MaxSize = new(int64(0))
		}
		due := func(p Policy, now time.Time) bool {
			_, due := p.judge(f, now).describe()
			return due
		}
		if !due(p, today) {
			continue
		}
		removals++
		flags, idle := p.OlderThan != nil || p.MaxSize != nil, today.Sub(f.lastUsed)
		for property, holds := range map[string]bool{
			"keep and unreadable lifetimes stay": f.lifetime.Kind != lifetime.Keep && f.lifetime.Kind != lifetime.Unknown,
			"what is not recognised stays":       f.recognised,
			"the future is not idle":             idle >= 0,
			"unmanaged needs two flags":          f.managed || flags && p.Unmanaged,
			"without flags a lifetime has ended": flags || f.lifetime.Kind == lifetime.Ephemeral || f.lifetime.Kind == lifetime.Timed && idle >= f.lifetime.Idle,
			"with flags one of them says so":     !flags || p.OlderThan != nil && idle >= *p.OlderThan || p.MaxSize != nil && f.evicted && idle >= DefaultMinIdle,
			"a duration is a floor":              f.lifetime.Kind != lifetime.Timed || idle >= f.lifetime.Idle || flags && p.IgnoreLifetimes,
			"what is due stays due":              due(p, today.Add(span())),
		} {
			if !holds {
				t.Fatalf("%s: %+v under %+v", property, f, p)
			}
		}
	}
	if removals < 1000 {
		t.Fatalf("only %d removals were tried", removals)
	}
}

func TestEvictionProperties(t *testing.T) {
	random := rand.New(rand.NewPCG(2027, 2))
	for range 2000 {
		results, limit := make([]*entry, random.IntN(12)), random.Int64N(600)
		for i := range results {
			results[i] = &entry{mayMakeRoom: random.IntN(4) > 0,
				State: []State{Free, Free, InUse, Unknown}[random.IntN(4)], Action: Kept, Bytes: 1 + random.Int64N(100),
				LastUsed: today.Add(-time.Duration(random.IntN(50)) * day)}
		}
		evict(results, limit)
		_, left := (&findings{entries: results}).report().Total(Kept)
		needed := false
		for _, gone := range results {
			if gone.Action != WouldRemove {
				if left > limit && gone.mayMakeRoom && gone.State == Free {
					t.Fatalf("%d bytes over %d, and %+v stays", left, limit, gone)
				}
				continue
			}
			needed = needed || left+gone.Bytes > limit
			for _, kept := range results {
				if !gone.mayMakeRoom || gone.State != Free || kept.Action == Kept && kept.mayMakeRoom && kept.State == Free && kept.LastUsed.Before(gone.LastUsed) {
					t.Fatalf("%+v goes and %+v stays", gone, kept)
				}
			}
		}
		if count, _ := (&findings{entries: results}).report().Total(WouldRemove); count > 0 && !needed {
			t.Fatalf("more goes than is needed for %d: %+v", limit, results)
		}
	}
}
