package lifetime

import (
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"
)

const day = 24 * time.Hour

// unit returns the length of a unit. Months and years have none, and "m" is always minutes.
func unit(name string) time.Duration {
	switch strings.ToLower(name) {
	case "ns":
		return time.Nanosecond
	case "us", "µs", "μs":
		return time.Microsecond
	case "ms":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return day
	case "w", "wk", "week", "weeks":
		return 7 * day
	}
	return 0
}

// ParseDuration reads a duration as people type it: 90m, 14d, 2w, 1d12h, 1.5h, "3 days" or 0.
func ParseDuration(s string) (time.Duration, error) {
	bad := func(why string) (time.Duration, error) {
		return 0, fmt.Errorf("bad duration %q: %s", s, why)
	}
	const examples = "write it as in 90s, 90m, 12h, 14d, 2w or 1d12h"
	rest := strings.TrimSpace(s)
	switch {
	case rest == "0":
		return 0, nil
	case rest == "":
		return bad("it is empty; " + examples)
	case rest[0] == '-':
		return bad("it is negative")
	}
	var total time.Duration
	for rest != "" {
		var number, name string
		number, rest = cutWhile(rest, func(r rune) bool { return r == '.' || '0' <= r && r <= '9' })
		name, rest = cutWhile(rest, unicode.IsLetter)
		size := unit(name)
		switch {
		case number == "" || name == "" && rest != "":
			return bad(examples)
		case name == "":
			return bad(number + " has no unit; " + examples)
		case name == "M": // a month to systemd and a minute to others: a wrong guess removes data
			return bad("M could be minutes or months; write m for minutes, or count in days")
		case size == 0:
			return bad(fmt.Sprintf("%q is not a unit; %s", name, examples))
		}
		// The standard parser does the exact arithmetic, in the largest unit it shares with ours.
		base := min(size, time.Hour)
		symbol := map[time.Duration]string{1: "ns", 1e3: "us", 1e6: "ms", 1e9: "s", time.Minute: "m", time.Hour: "h"}[base]
		part, err := time.ParseDuration(number + symbol)
		factor := int64(size / base)
		if err != nil || int64(part) > int64(math.MaxInt64-total)/factor {
			return bad(number + " is not a number, or the total is over 292 years")
		}
		total += time.Duration(int64(part) * factor)
	}
	return total, nil
}

func cutWhile(s string, in func(rune) bool) (head, tail string) {
	tail = strings.TrimLeftFunc(s, in)
	return s[:len(s)-len(tail)], strings.TrimSpace(tail)
}

// FormatDuration writes d exactly, in the form that [ParseDuration] reads.
func FormatDuration(d time.Duration) string {
	var b strings.Builder
	for _, name := range []string{"d", "h", "m"} {
		if size := unit(name); d >= size {
			fmt.Fprintf(&b, "%d%s", d/size, name)
			d %= size
		}
	}
	if d > 0 || b.Len() == 0 {
		b.WriteString(d.String())
	}
	return b.String()
}

// Roughly writes d in its two largest units, down to seconds.
func Roughly(d time.Duration) string {
	switch {
	case d >= day:
		d = d.Truncate(time.Hour)
	case d >= time.Hour:
		d = d.Truncate(time.Minute)
	}
	return FormatDuration(max(d, 0).Truncate(time.Second))
}
