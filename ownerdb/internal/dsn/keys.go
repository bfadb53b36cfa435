package dsn

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/ownerdb/internal/sqltext"
	"github.com/ownerdb/ownerdb/ownerdb/internal/timefmt"
)

var aliases = map[string]string{
	"_cslike":   "_case_sensitive_like",
	"_defer_fk": "_defer_foreign_keys",
	"_fk":       "_foreign_keys",
	"_journal":  "_journal_mode",
	"_locking":  "_locking_mode",
	"_rt":       "_recursive_triggers",
	"_sync":     "_synchronous",
	"_timeout":  "_busy_timeout",
	"_vacuum":   "_auto_vacuum",
}

// keys holds, for each key that takes one value, the check of that value.
var keys = map[string]check{
	"_auto_vacuum":              level("none", "full", "incremental"),
	"_busy_timeout":             integer,
	"_cache_size":               integer,
	"_case_sensitive_like":      boolean,
	"_defensive":                boolean,
	"_defer_foreign_keys":       boolean,
	"_dqs":                      boolean,
	"_error_rc":                 boolean, // errors never carry another call's message
	"_foreign_keys":             boolean,
	"_ignore_check_constraints": boolean,
	"_inttotime":                boolean,
	"_journal_mode":             oneOf("delete", "truncate", "persist", "memory", "wal", "off"),
	"_loc":                      zoneName,
	"_locking_mode":             oneOf("normal", "exclusive"),
	"_mutex":                    oneOf("no", "full"), // connections share no memory
	"_query_only":               boolean,
	"_recursive_triggers":       boolean,
	"_secure_delete":            booleanOrFast,
	"_stmt_cache_size":          count,
	"_synchronous":              level("off", "normal", "full", "extra"),
	"_texttotime":               boolean,
	"_time_format":              oneOf("sqlite", "datetime", "string_no_monotonic"),
	"_time_integer_format":      oneOf("unix", "unix_milli", "unix_micro", "unix_nano"),
	"_timefmt":                  timeFormat,
	"_timezone":                 zoneName,
	"_txlock":                   oneOf("deferred", "immediate", "exclusive"),
	"_writable_schema":          boolean,

	"cache":     oneOf("shared", "private"),
	"immutable": boolean,
	"mode":      oneOf("ro", "rw", "rwc", "memory"),
	"nolock":    boolean,
	"psow":      boolean,
	"vfs":       func(name string) (string, error) { return name, nil },
}

// pragmaKeys are the keys that set the pragma of the same name.
var pragmaKeys = []string{
	"_auto_vacuum", "_locking_mode", "_journal_mode", "_synchronous", "_cache_size",
	"_case_sensitive_like", "_foreign_keys", "_defer_foreign_keys", "_ignore_check_constraints",
	"_recursive_triggers", "_secure_delete", "_writable_schema", "_query_only",
}

// secrets are the URI keys and pragmas that hold an encrypting VFS's key.
var secrets = []string{"key", "hexkey", "textkey"}

// earlyPragmas run first and in this order, wherever the name has them: each
// is too late once the file has been read, or once WAL mode has written it.
var earlyPragmas = append(slices.Clone(secrets), "busy_timeout", "encoding", "page_size", "auto_vacuum", "locking_mode")

type parser struct {
	*Config
	values map[string]string // checked and in one spelling, by the key's full name
}

// pair takes in one key=value.
func (p *parser) pair(pair string) error {
	if pair == "" {
		return nil
	}
	key, value, hasValue := strings.Cut(pair, "=")
	key = unescape(key)
	if strings.HasPrefix(key, "_") {
		var err error
		if value, err = url.QueryUnescape(value); err != nil {
			return fmt.Errorf("key %q: write a percent sign as %%25", key)
		}
	} else {
		value = unescape(value)
	}

	name := cmp.Or(aliases[key], key)
	switch {
	case strings.Contains(key+value, "\x00"):
		return fmt.Errorf("key %q contains a NUL byte", key)
	case strings.HasPrefix(key, "_owner"):
		p.Owner.Add(key, value)
	case key == "_auth" || strings.HasPrefix(key, "_auth_"):
		return fmt.Errorf("key %q is not supported: SQLite no longer has user authentication", key)
	case key == "_pragma":
		return p.pragma(value)
	case keys[name] != nil:
		return p.set(key, name, value)
	case strings.HasPrefix(key, "_"):
		return fmt.Errorf("unknown key %q", key)
	case !hasValue || key == "":
		return errors.New(`"?" is followed by text that is not key=value: if it is part of the file name, use a file: URI and write it as %3F`)
	default:
		p.params = append(p.params, param{key, value})
	}
	return nil
}

func (p *parser) set(key, name, value string) error {
	if value == "" {
		return nil
	}
	checked, err := keys[name](value)
	if err != nil {
		return fmt.Errorf("invalid %s=%q: %w", key, value, err)
	}
	if old, ok := p.values[name]; ok && old != checked {
		return fmt.Errorf("%s=%q contradicts an earlier value of %s", key, value, name)
	}
	if p.values == nil {
		p.values = map[string]string{}
	}
	p.values[name] = checked
	return nil
}

func (p *parser) pragma(text string) error {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	all := sqltext.Split("PRAGMA " + text)
	if len(all) != 1 {
		return errors.New("a _pragma holds more than one statement: give each its own key")
	}
	p.Pragmas = append(p.Pragmas, all[0])
	return nil
}

// finish turns the checked values into the Config.
func (p *parser) finish() error {
	v := p.values
	p.VFS = v["vfs"]
	p.Memory = p.Memory || v["mode"] == "memory"
	p.SharedCache = v["cache"] == "shared"
	p.ReadOnly = v["mode"] == "ro" || v["immutable"] == on
	p.Defensive = v["_defensive"] == on
	p.DeferForeignKeys = v["_defer_foreign_keys"] == on
	p.QuotedStrings = v["_dqs"] != off
	if lock := v["_txlock"]; lock != "" {
		p.Begin += " " + lock
	}
	if ms, err := strconv.Atoi(v["_busy_timeout"]); err == nil {
		p.BusyTimeout = time.Duration(ms) * time.Millisecond
	}
	if n, err := strconv.Atoi(v["_stmt_cache_size"]); err == nil {
		p.CacheSize = n
	}

	for _, param := range p.params {
		if p.VFS == "" && slices.Contains(secrets, param.key) {
			return fmt.Errorf("key %q needs an encrypting vfs: without one the database would be plain text", param.key)
		}
	}
	for _, key := range []string{"mode", "immutable", "nolock", "psow"} {
		// The connections to an in-memory database need their locks.
		if value := v[key]; value != "" && value != "memory" && (!p.Memory || key == "mode") {
			p.params = append(p.params, param{key, value})
		}
	}
	return errors.Join(p.finishPragmas(), p.finishTimes())
}

func (p *parser) finishPragmas() error {
	if p.Defensive && (p.values["_journal_mode"] == "off" || p.values["_writable_schema"] == on) {
		return errors.New("_defensive forbids _journal_mode=off and _writable_schema")
	}
	for _, key := range pragmaKeys {
		if value := p.values[key]; value != "" {
			p.Pragmas = append(p.Pragmas, sqltext.Split("PRAGMA "+key[1:]+"="+value)...)
		}
	}
	rank := func(s sqltext.Statement) int {
		name := s.PragmaName()
		if i := slices.Index(earlyPragmas, name); i >= 0 {
			return i - len(earlyPragmas)
		}
		if name == "query_only" {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(p.Pragmas, func(a, b sqltext.Statement) int { return rank(a) - rank(b) })
	return nil
}

func (p *parser) finishTimes() error {
	v, t := p.values, &p.Times
	t.KeepInts = v["_inttotime"] == off
	t.Untyped = v["_texttotime"] == on
	t.Location, t.Zone = loadZone(v["_loc"]), loadZone(v["_timezone"])
	t.Format = sqlite3.TimeFormat(v["_timefmt"])
	if t.Format != "" && v["_time_format"]+v["_time_integer_format"] != "" {
		return errors.New("_timefmt contradicts _time_format and _time_integer_format: give one")
	}
	switch v["_time_format"] {
	case "datetime":
		t.Layout = time.DateTime
	case "string_no_monotonic":
		t.Layout = timefmt.GoString
	}
	if unit, ok := strings.CutPrefix(v["_time_integer_format"], "unix"); ok {
		t.Format = sqlite3.TimeFormatUnix + sqlite3.TimeFormat(unit)
	}
	return nil
}
