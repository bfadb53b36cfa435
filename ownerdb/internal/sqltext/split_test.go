package sqltext

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line overrides it
	os.Exit(m.Run())
}

func TestSplit(t *testing.T) {
	const trigger = "CREATE TEMP TRIGGER r AFTER INSERT ON t BEGIN SELECT CASE 1 WHEN 1 THEN 2 END; SELECT 2; /* ; */ END"
	for script, want := range map[string][]string{
		"":                                 nil,
		" ;; -- a;\n/* ; */ /* open":       nil,
		"\ufeffSELECT 1;SELECT 2; -- c":    {"SELECT 1", "SELECT 2"},
		`SELECT ';''', ";", [;], ` + "`;`": {`SELECT ';''', ";", [;], ` + "`;`"},
		"SELECT 1\x00; SELECT 2":           {"SELECT 1"},
		trigger + "; END":                  {trigger, "END"},
		"DROP TRIGGER r; SELECT 1":         {"DROP TRIGGER r", "SELECT 1"},
		"SELECT 1); SELECT 2":              {"SELECT 1)", "SELECT 2"},
	} {
		var got []string
		for _, s := range Split(script) {
			got = append(got, s.Text)
		}
		if !slices.Equal(got, want) {
			t.Errorf("Split(%q) = %q, want %q", script, got, want)
		}
	}
}

func TestPragmaName(t *testing.T) {
	for _, text := range []string{"PRAGMA journal_mode", "pragma main.JOURNAL_MODE = wal", `PRAGMA/**/"a=b"."journal_mode"(wal)`} {
		if s := Split(text)[0]; s.Kind != Pragma || s.PragmaName() != "journal_mode" {
			t.Errorf("%s: kind %d, name %q", text, s.Kind, s.PragmaName())
		}
	}
}

func TestStatementsAndParametersAreSQLites(t *testing.T) {
	db, err := sqlite3.Open(":memory:")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	term := rapid.SampledFrom([]string{
		"?", "?1", "?2", "?07", ":a", "@a", "$a", ":é", "$1", "$2", "$a::b", "$a(;)", "'?;'", "x'3b'", "1e+3",
		`1 "?;"`, "1 [:a]", "1 a$b", "1 /* ?; */", "1 -- :z;\n", "(SELECT ?)", "1-?", "1/:b",
	})
	rapid.Check(t, func(t *rapid.T) {
		var script string
		for _, terms := range rapid.SliceOfN(rapid.SliceOfN(term, 1, 6), 1, 3).Draw(t, "script") {
			script += "SELECT " + strings.Join(terms, ",") + ";"
		}
		for _, ours := range Split(script) {
			s, tail, err := db.Prepare(script)
			if err != nil {
				t.Fatal(err)
			}
			defer s.Close()
			if ours.Text+";"+tail != script || len(ours.Params) != s.BindCount() {
				t.Fatalf("got %+v, want %d parameters and the tail %q", ours, s.BindCount(), tail)
			}
			for i, p := range ours.Params {
				if want := s.BindName(i + 1); p.Name != want {
					t.Fatalf("parameter %d is %q, want %q", i+1, p.Name, want)
				}
			}
			script = tail
		}
		if script != "" {
			t.Fatalf("%q was left out", script)
		}
	})
}
