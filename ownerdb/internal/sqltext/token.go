package sqltext

import "strings"

// A class is as much as Split needs to know of a token.
type class uint8

const (
	blank    class = iota // white space or a comment
	word                  // a keyword, a bare name or a number
	variable              // ?, ?1, :a, @a, $a or #a
	other                 // a literal, a quoted name or one byte of punctuation
)

const byteOrderMark = "\ufeff"

// token returns the class and length of the first token of s, which must not
// be empty. An unterminated literal or comment runs to the end.
//
// https://sqlite.org/draft/tokenreq.html
func token(s string) (class, int) {
	switch c := s[0]; c {
	case ' ', '\t', '\n', '\f', '\r':
		return blank, 1
	case '\'', '"', '`':
		return other, through(s, 1, s[:1]) // a doubled quote reads as two literals
	case '[':
		return other, through(s, 1, "]")
	case '-':
		if strings.HasPrefix(s, "--") {
			return blank, through(s, 2, "\n")
		}
	case '/':
		if strings.HasPrefix(s, "/*") {
			return blank, through(s, 2, "*/")
		}
	case '?':
		n := 1
		for n < len(s) && '0' <= s[n] && s[n] <= '9' {
			n++
		}
		return variable, n
	case ':', '@', '$', '#':
		if n := nameEnd(s, 1); n > 1 {
			return variable, variableEnd(s, n)
		}
	default:
		if strings.HasPrefix(s, byteOrderMark) {
			return blank, len(byteOrderMark)
		}
		if inName[c] {
			return word, nameEnd(s, 1)
		}
	}
	return other, 1
}

// through returns the offset just past the first end in s[from:], or len(s).
func through(s string, from int, end string) int {
	if i := strings.Index(s[from:], end); i >= 0 {
		return from + i + len(end)
	}
	return len(s)
}

// variableEnd extends a variable's name over the Tcl forms a::b and a(b).
func variableEnd(s string, n int) int {
	for strings.HasPrefix(s[n:], "::") {
		n = nameEnd(s, n+2)
	}
	if strings.HasPrefix(s[n:], "(") {
		return through(s, n, ")")
	}
	return n
}

func nameEnd(s string, n int) int {
	for n < len(s) && inName[s[n]] {
		n++
	}
	return n
}

// inName holds the bytes of which bare names are made.
var inName = func() (set [256]bool) {
	for c := range set {
		set[c] = 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '_' || c == '$' || c >= 0x80
	}
	return set
}()
