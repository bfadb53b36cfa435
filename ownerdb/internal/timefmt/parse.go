package timefmt

import "time"

// Parse reads a date, with or without a time of day and an offset:
//
//	2006-01-02
//	2006-01-02 15:04
//	2006-01-02T15:04:05.999999999Z
//	2006-01-02 15:04:05.999999999-07:00
//	2006-01-02 15:04:05.999999999 -0700 MST m=+0.001
//
// Text without an offset is in zone, or in UTC if zone is nil. One pass takes
// the place of trying a dozen layouts on every row.
func Parse(text []byte, zone *time.Location) (time.Time, bool) {
	s := scanner{rest: text}
	year := s.number(4, 0, 9999)
	s.need('-')
	month := s.number(2, 1, 12)
	s.need('-')
	day := s.number(2, 1, 31)

	var hour, minute, second, nanos int
	if s.take(' ') || s.take('T') {
		digits := 2
		if len(s.rest) > 1 && s.rest[1] == ':' {
			digits = 1
		}
		hour = s.number(digits, 0, 23)
		s.need(':')
		minute = s.number(2, 0, 59)
		if s.take(':') {
			second = s.number(2, 0, 59)
			nanos = s.fraction()
		}
	}
	zone = s.zone(zone)

	if s.bad || len(s.rest) > 0 || day > 28 && day > daysIn(year, month) {
		return time.Time{}, false
	}
	return time.Date(year, time.Month(month), day, hour, minute, second, nanos, zone), true
}

func daysIn(year, month int) int {
	return time.Date(year, time.Month(month+1), 0, 0, 0, 0, 0, time.UTC).Day()
}

// A scanner consumes text. A mismatch sets bad, for one check at the end.
type scanner struct {
	rest []byte
	bad  bool
}

func (s *scanner) take(c byte) bool {
	if len(s.rest) == 0 || s.rest[0] != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *scanner) need(c byte) {
	if !s.take(c) {
		s.bad = true
	}
}

func (s *scanner) digit() (int, bool) {
	if len(s.rest) == 0 || s.rest[0]-'0' > 9 {
		return 0, false
	}
	d := int(s.rest[0] - '0')
	s.rest = s.rest[1:]
	return d, true
}

func (s *scanner) number(digits, least, most int) (n int) {
	if len(s.rest) < digits {
		s.bad = true
		return 0
	}
	for _, c := range s.rest[:digits] {
		if c-'0' > 9 {
			s.bad = true
		}
		n = n*10 + int(c-'0')
	}
	s.rest = s.rest[digits:]
	s.bad = s.bad || n < least || n > most
	return n
}

func (s *scanner) fraction() (nanos int) {
	if !s.take('.') && !s.take(',') {
		return 0
	}
	nanos = s.number(1, 0, 9) * 1e8
	for scale := int(1e7); ; scale /= 10 {
		d, ok := s.digit()
		if !ok {
			return nanos
		}
		nanos += d * scale
	}
}

func (s *scanner) zone(unnamed *time.Location) *time.Location {
	if len(s.rest) == 0 && unnamed != nil {
		return unnamed
	}
	if len(s.rest) == 0 || s.take('Z') {
		return time.UTC
	}
	spaced := s.take(' ')
	sign := -1
	if !s.take('-') {
		s.need('+')
		sign = 1
	}
	offset := s.number(2, 0, 24) * 3600
	colon := s.take(':')
	offset += s.number(2, 0, 59) * 60
	if spaced && !colon && s.take(' ') {
		s.rest = nil // the zone's name and the monotonic clock add nothing to the instant
	}
	if offset == 0 || s.bad {
		return time.UTC
	}
	return time.FixedZone("", sign*offset)
}
