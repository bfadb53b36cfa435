package dsn

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/internal/text"
)

// A check returns a value in its one spelling, or says what it should be.
// What a check of a pragma key returns is safe to write into SQL.
type check func(value string) (string, error)

const on, off = "1", "0"

func boolean(value string) (string, error) {
	b, err := text.ParseBool(value)
	if b {
		return on, err
	}
	return off, err
}

func booleanOrFast(value string) (string, error) {
	if b, err := boolean(value); err == nil {
		return b, nil
	}
	return oneOf("on", "off", "fast")(value)
}

func integer(value string) (string, error) {
	n, err := strconv.ParseInt(value, 10, 32)
	if err != nil {
		return "", errors.New("want a whole number that fits in 32 bits")
	}
	return strconv.FormatInt(n, 10), nil
}

func count(value string) (string, error) {
	n, err := integer(value)
	if strings.HasPrefix(n, "-") {
		return "", errors.New("want 0 or more")
	}
	return n, err
}

func oneOf(words ...string) check {
	return func(value string) (string, error) {
		if value = strings.ToLower(value); slices.Contains(words, value) {
			return value, nil
		}
		return "", fmt.Errorf("want one of %s", strings.Join(words, ", "))
	}
}

// level is like oneOf, and also takes a word's position.
func level(words ...string) check {
	return func(value string) (string, error) {
		if n, err := strconv.Atoi(value); err == nil && 0 <= n && n < len(words) {
			return words[n], nil
		}
		return oneOf(words...)(value)
	}
}

func zoneName(value string) (string, error) {
	if strings.EqualFold(value, "auto") {
		return "Local", nil
	}
	for _, name := range []string{value, strings.ToUpper(value), titleCase(value)} {
		if loadZone(name) != nil {
			return name, nil
		}
	}
	return "", errors.New("want auto or a time zone that this system knows, such as UTC or Europe/Lisbon")
}

// loadZone returns nil for no name or an unknown one.
func loadZone(name string) *time.Location {
	if name == "" {
		return nil
	}
	zone, _ := time.LoadLocation(name)
	return zone
}

// titleCase turns america/new_york into America/New_York.
func titleCase(s string) string {
	start := true
	return strings.Map(func(r rune) rune {
		if start {
			r = unicode.ToUpper(r)
		}
		start = !unicode.IsLetter(r)
		return r
	}, strings.ToLower(s))
}

func timeFormat(value string) (string, error) {
	switch name := strings.ToLower(value); sqlite3.TimeFormat(name) {
	case "sqlite":
		return string(sqlite3.TimeFormat3), nil
	case "rfc3339":
		return time.RFC3339Nano, nil
	case sqlite3.TimeFormatAuto, sqlite3.TimeFormatJulianDay, sqlite3.TimeFormatUnix, sqlite3.TimeFormatUnixFrac,
		sqlite3.TimeFormatUnixMilli, sqlite3.TimeFormatUnixMicro, sqlite3.TimeFormatUnixNano:
		return name, nil
	}
	if !strings.Contains(value, "06") && !strings.Contains(value, "04") {
		return "", errors.New("want auto, sqlite, rfc3339, julianday, unixepoch, unixepoch_frac, unixepoch_milli, " +
			"unixepoch_micro, unixepoch_nano, or a Go layout with a year or a minute")
	}
	return value, nil
}
