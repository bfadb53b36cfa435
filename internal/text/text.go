// Package text prepares strings that other people chose for a terminal.
package text

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape writes control characters, direction overrides and invalid UTF-8 as Go escapes,
// so that a path or a label can neither move the cursor nor fake a line of output.
func Escape(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, unsafe) {
		return s
	}
	var b strings.Builder
	for s != "" {
		r, n := utf8.DecodeRuneInString(s)
		if unsafe(r) || r == utf8.RuneError && n == 1 {
			quoted := strconv.QuoteToASCII(s[:n])
			b.WriteString(quoted[1 : len(quoted)-1])
		} else {
			b.WriteString(s[:n])
		}
		s = s[n:]
	}
	return b.String()
}

func unsafe(r rune) bool {
	return unicode.IsControl(r) || r >= utf8.RuneSelf && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// BytesUnlessUTF8 returns nil if all of the strings are UTF-8, and otherwise the bytes of each.
// A JSON string cannot hold other bytes.
func BytesUnlessUTF8(list []string) (raw [][]byte) {
	if slices.ContainsFunc(list, func(s string) bool { return !utf8.ValidString(s) }) {
		for _, s := range list {
			raw = append(raw, []byte(s))
		}
	}
	return raw
}
