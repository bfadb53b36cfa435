package text

import "testing"

func TestEscape(t *testing.T) {
	for in, want := range map[string]string{
		`C:\data\naïve 数据.db`: `C:\data\naïve 数据.db`,
		"a\nb\x1b[2J\x7f":     `a\nb\x1b[2J\x7f`,
		"\u009b\u202e\xff":    `\u009b\u202e\xff`,
	} {
		if got := Escape(in); got != want {
			t.Errorf("Escape(%q) = %s, want %s", in, got, want)
		}
	}
}
