// Package timefmt writes times to SQLite and reads them back.
package timefmt

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"
)

// The text layouts that a [Codec] can write besides the engine's formats.
const (
	Default  = "2006-01-02 15:04:05.999999999-07:00"
	GoString = "2006-01-02 15:04:05.999999999 -0700 MST"
)

// millisecondsAbove tells Unix milliseconds from seconds. As seconds it is in
// the year 33658, as milliseconds in 2001.
const millisecondsAbove = 1e12

// A Codec holds a pool's choices about times. The zero Codec writes the
// layout [Default] and reads all that [Parse] does.
type Codec struct {
	Layout   string             // the layout to write, unless Format is set
	Format   sqlite3.TimeFormat // the engine's format to write, and to try first when reading
	Zone     *time.Location     // the zone to write in, and of text that names none
	Location *time.Location     // the zone of times that are read
	KeepInts bool               // integers in date columns stay integers
	Untyped  bool               // text in columns with no declared type may be a time
}

// Bind binds t to a parameter of s.
func (c *Codec) Bind(s *sqlite3.Stmt, param int, t time.Time) error {
	if c.Zone != nil {
		t = t.In(c.Zone)
	}
	layout := cmp.Or(string(c.Format), c.Layout, Default)
	if name, offset := t.Zone(); offset%60 != 0 && (strings.Contains(layout, "07") || c.Format == sqlite3.TimeFormatAuto) {
		// Old dates have offsets with seconds, which the text has no room for. The next whole minute
		// keeps the instant, and keeps a midnight on its day.
		t = t.In(time.FixedZone(name, 60*int(math.Ceil(float64(offset)/60))))
	}
	if c.Format != "" {
		return s.BindTime(param, t, c.Format)
	}
	var buf [64]byte
	return s.BindRawText(param, t.AppendFormat(buf[:0], layout))
}

// Text reads a time from text.
func (c *Codec) Text(text []byte) (time.Time, bool) {
	if c.Format != "" {
		if t, err := c.Format.Decode(string(text)); err == nil {
			return c.locate(t), true
		}
	}
	return c.Date(text)
}

// Date reads a time only from text that looks like one, whatever the Format.
func (c *Codec) Date(text []byte) (time.Time, bool) {
	t, ok := Parse(text, c.Zone)
	return c.locate(t), ok
}

// Int reads a time from an integer.
func (c *Codec) Int(n int64) (time.Time, bool) {
	if c.KeepInts {
		return time.Time{}, false
	}
	if c.Format != "" {
		if t, err := c.Format.Decode(n); err == nil {
			return c.locate(t), true
		}
	}
	if n > millisecondsAbove || n < -millisecondsAbove {
		return c.locate(time.UnixMilli(n).UTC()), true
	}
	return c.locate(time.Unix(n, 0).UTC()), true
}

// Float reads a time from a real number, which only a Format gives a meaning.
func (c *Codec) Float(f float64) (time.Time, bool) {
	t, err := c.Format.Decode(f)
	return c.locate(t), err == nil
}

func (c *Codec) locate(t time.Time) time.Time {
	switch {
	case c.Location != nil:
		return t.In(c.Location)
	case c.Zone != nil:
		return t.In(c.Zone)
	}
	return t
}
