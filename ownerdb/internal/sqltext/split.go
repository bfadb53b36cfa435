// Package sqltext splits SQL into statements and finds their parameters,
// without compiling them. A script's later statements cannot be compiled until
// its earlier ones have run, yet their arguments must be checked first.
package sqltext

import (
	"strconv"
	"strings"
)

// A Kind tells what running a statement can do to other compiled statements.
type Kind uint8

// The kinds of statement.
const (
	Other       Kind = iota // may change the schema: CREATE, ATTACH, ANALYZE, ...
	Data                    // reads or writes rows
	Transaction             // BEGIN, COMMIT, SAVEPOINT, ...
	Pragma                  // may act as it is compiled
)

// maxParams is SQLITE_MAX_VARIABLE_NUMBER.
const maxParams = 32766

// A Statement is one statement of a script.
type Statement struct {
	Text   string  // from its first token to its semicolon, which is left out
	Params []Param // Params[i] is SQLite's parameter i+1
	Kind   Kind
}

// A Param is one parameter. The zero Param is a bare question mark, or a
// number that the statement skips.
type Param struct {
	Name   string // with its prefix, as in ":id" or "?2"
	Number int    // N for ?N and $N
}

// Split returns the statements of script, without the empty ones. Like SQLite,
// it stops at a NUL byte.
func Split(script string) []Statement {
	script, _, _ = strings.Cut(script, "\x00")
	var all []Statement
	for script != "" {
		if class, n := token(script); class == blank || script[0] == ';' {
			script = script[n:]
			continue
		}
		s := first(script)
		all = append(all, s)
		script = script[len(s.Text):]
	}
	return all
}

// first returns the statement that script starts with.
func first(script string) Statement {
	var (
		params   paramList
		head     = true // still among the opening keywords
		trigger  bool   // the body has semicolons, up to "; END"
		virtual  bool   // the arguments are the module's text, not parameters
		depth    int
		previous [2]string
		end      int
	)
	for end < len(script) {
		class, n := token(script[end:])
		text := script[end : end+n]
		if text == ";" && depth <= 0 && (!trigger || previous[0] == ";" && is(previous[1], "END")) {
			break
		}
		end += n
		switch {
		case class == blank:
			continue
		case head:
			head = is(text, "EXPLAIN", "QUERY", "PLAN", "CREATE", "TEMP", "TEMPORARY")
			trigger, virtual = is(text, "TRIGGER"), is(text, "VIRTUAL")
		case class == variable && !virtual:
			params.add(text)
		case text == "(":
			depth++
		case text == ")":
			depth--
		}
		previous = [2]string{previous[1], text}
	}
	_, n := token(script)
	return Statement{Text: script[:end], Params: params.all, Kind: kindOf(script[:n])}
}

func kindOf(verb string) Kind {
	switch {
	case is(verb, "SELECT", "INSERT", "UPDATE", "DELETE", "WITH", "REPLACE", "VALUES"):
		return Data
	case is(verb, "BEGIN", "COMMIT", "END", "ROLLBACK", "SAVEPOINT", "RELEASE"):
		return Transaction
	case is(verb, "PRAGMA"):
		return Pragma
	}
	return Other
}

func is(text string, keywords ...string) bool {
	for _, k := range keywords {
		if len(k) == len(text) && strings.EqualFold(k, text) {
			return true
		}
	}
	return false
}

// BeginsOrEnds reports whether s is a BEGIN, a COMMIT or a ROLLBACK of a whole transaction.
func (s Statement) BeginsOrEnds() bool {
	for rest := s.Text; rest != "" && s.Kind == Transaction; {
		_, n := token(rest)
		if is(rest[:n], "SAVEPOINT", "RELEASE", "TO") {
			return false
		}
		rest = rest[n:]
	}
	return s.Kind == Transaction
}

// StartsWithWrite reports whether the first word of s shows that it writes.
func (s Statement) StartsWithWrite() bool {
	_, n := token(s.Text)
	return is(s.Text[:n], "INSERT", "UPDATE", "DELETE", "REPLACE", "ALTER")
}

// IsRollback reports whether script is one ROLLBACK and nothing else.
func IsRollback(script string) bool {
	all := Split(script)
	if len(all) != 1 {
		return false
	}
	_, n := token(all[0].Text)
	return is(all[0].Text[:n], "ROLLBACK")
}

// PragmaName returns, in lower case and without its schema, the name that a
// statement of kind [Pragma] sets or reads.
func (s Statement) PragmaName() string {
	_, name := s.pragma()
	return name
}

// PragmaSchema returns the schema that a pragma names, in lower case, or "".
func (s Statement) PragmaSchema() string {
	schema, _ := s.pragma()
	return schema
}

func (s Statement) pragma() (schema, name string) {
	for rest := s.Text[len("PRAGMA"):]; rest != "" && rest[0] != '=' && rest[0] != '('; {
		class, n := token(rest)
		if rest[:n] == "." {
			schema = name
		} else if class != blank {
			name = strings.ToLower(strings.Trim(rest[:n], "'\"`[]"))
		}
		rest = rest[n:]
	}
	return schema, name
}

// A paramList numbers parameters as SQLite does.
//
// https://sqlite.org/lang_expr.html#parameters
type paramList struct {
	all   []Param
	named map[string]bool
}

func (l *paramList) add(name string) {
	if name == "?" {
		l.all = append(l.all, Param{})
		return
	}
	p := Param{Name: name}
	if name[0] == '?' || name[0] == '$' {
		if n, err := strconv.Atoi(name[1:]); err == nil && n <= maxParams {
			p.Number = n
		}
	}
	switch {
	case name[0] != '?':
		if l.named == nil {
			l.named = map[string]bool{}
		}
		if !l.named[name] {
			l.named[name] = true
			l.all = append(l.all, p)
		}
	case p.Number > len(l.all):
		l.all = append(l.all, make([]Param, p.Number-len(l.all))...)
		l.all[p.Number-1] = p
	case p.Number > 0 && l.all[p.Number-1].Name == "":
		l.all[p.Number-1] = p
	}
}
