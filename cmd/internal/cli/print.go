package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/text"
)

// A document is what --json prints.
type document struct {
	cleanup.Report
	Processes []cleanup.Process `json:"processes,omitzero"`
	State     cleanup.State     `json:"state,omitempty"`
	Freed     *int64            `json:"bytes_freed,omitempty"`
	Total     *int64            `json:"bytes_total,omitempty"`

	// Each of these repeats a list of paths of which some are not UTF-8.
	OtherFilesystemsBytes [][]byte `json:"other_filesystems_base64,omitempty"`
	RemovedFoldersBytes   [][]byte `json:"removed_folders_base64,omitempty"`
	LeftBytes             [][]byte `json:"left_base64,omitempty"`
}

// A record is one database of a document.
type record struct {
	cleanup.Database
	ToBytes []byte `json:"to_base64,omitempty"` // To again, if that is not UTF-8
}

// printJSON writes a database a line, so that the whole text is never in memory.
func (a *app) printJSON(doc document) error {
	a.progress.clear()
	doc.OtherFilesystemsBytes = text.BytesUnlessUTF8(doc.OtherFilesystems)
	doc.RemovedFoldersBytes, doc.LeftBytes = text.BytesUnlessUTF8(doc.RemovedFolders), text.BytesUnlessUTF8(doc.Left)
	databases := doc.Databases
	if len(databases) >= manyDatabases {
		runtime.GC() // what the report was made from leaves room for the encoder
	}
	doc.Databases = []cleanup.Database{}
	whole, err := json.Marshal(doc)
	if err != nil {
		return err
	}
	head, tail, _ := bytes.Cut(whole, []byte("]"))
	fmt.Fprintf(a.out, "%s\n", head)
	encoder := json.NewEncoder(a.out)
	encoder.SetEscapeHTML(false)
	var d record
	for i := range databases {
		if i > 0 {
			fmt.Fprint(a.out, ",")
		}
		d = record{Database: databases[i]}
		d.Reason = reason(&d.Database)
		if !utf8.ValidString(d.To) {
			d.ToBytes = []byte(d.To)
		}
		if err := encoder.Encode(&d); err != nil {
			return err
		}
	}
	_, err = fmt.Fprintf(a.out, "]%s\n", tail)
	return err
}

// show prints a report as JSON, or else with the function for people.
func (a *app) show(doc document, forPeople func()) error {
	if a.json {
		return a.printJSON(doc)
	}
	a.progress.clear()
	forPeople()
	return nil
}

func size(bytes int64) string { return humanize.Bytes(uint64(bytes)) }

func count(n int, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "s"):
		noun += "es"
	default:
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// holderLine describes a holder for a table.
func holderLine(h cleanup.Holder) string {
	name := h.Label
	switch {
	case name != "":
	case h.Role == cleanup.RoleOther:
		name = "(no stamp)"
	default:
		name = "(no label)"
	}
	fields := []string{name, fmt.Sprint("pid ", h.PID)}
	add := func(when bool, field string) {
		if when {
			fields = append(fields, field)
		}
	}
	add(h.OtherNamespace, "in another namespace on "+h.Host)
	add(h.Program != "", filepath.Base(h.Program))
	add(h.User != "", "user "+h.User)
	add(!h.Since.IsZero(), "for "+lifetime.Roughly(time.Since(h.Since)))
	add(h.Connections > 0, count(h.Connections, "connection"))
	add(h.Role == cleanup.RoleGuest || h.Role == cleanup.RoleFence, h.Role.String())
	add(h.Singleton, "singleton")
	add(h.Status == cleanup.Starting, "starting")
	add(h.Status == cleanup.Orphaned, "ORPHANED")
	return text.Escape(strings.Join(fields, "  "))
}

// printWhy prints, under a database, who holds it or why it could not be judged or removed.
func printWhy(w io.Writer, d *cleanup.Database) {
	for _, h := range d.Owners {
		fmt.Fprintf(w, "    %s\n", holderLine(h))
	}
	switch {
	case d.State == cleanup.InUse && len(d.Owners) == 0:
		fmt.Fprintln(w, "    held by a process that cannot be named from here: another user's, one in another container, or one of several fences")
	case d.State == cleanup.Unknown || d.Action == cleanup.Failed:
		fmt.Fprintf(w, "    %s\n", text.Escape(reason(d)))
	}
}

func printEntry(w io.Writer, word string, d *cleanup.Database) {
	fmt.Fprintf(w, "%-8s %s\n", word, text.Escape(d.Path))
	printWhy(w, d)
}

// printNotFree lists everything that stands in the way of "free".
func printNotFree(w io.Writer, r *cleanup.Report) {
	for i := range r.Databases {
		if d := &r.Databases[i]; d.State != cleanup.Free {
			printEntry(w, string(d.State), d)
		}
	}
	printUnreadable(w, r)
}

func printUnreadable(w io.Writer, r *cleanup.Report) {
	for _, p := range r.Unreadable {
		fmt.Fprintf(w, "unknown  %s\n    cannot search it: %s\n", text.Escape(p.Path), text.Escape(p.Reason))
	}
}

// refusalText says why a command that fences did nothing, and what to do next.
func refusalText(cmd *cobra.Command, r *cleanup.Report) string {
	var b strings.Builder
	outcome := map[string]string{"fence": "the command was not run", "move": "nothing was moved", "restore": "nothing was restored"}[cmd.Name()]
	if moved, _ := r.Total(cleanup.Moved); moved > 0 {
		outcome = "the move has stopped"
	}
	b.WriteString(cmp.Or(outcome, "nothing was removed") + ", because not everything is free:\n")
	printNotFree(&b, r)
	if drained, _ := cmd.Flags().GetBool("drain"); drained && r.State() == cleanup.InUse {
		b.WriteString(`They did not leave during the drain. Stop them, or pass a longer --wait. "ownerdb kill" ends one that is stuck.`)
	} else if r.State() == cleanup.InUse {
		b.WriteString(`Stop those programs, or pass --wait to wait for them, and --drain to hold new ones up. "ownerdb kill" ends one that is stuck.`)
	}
	return strings.TrimSuffix(b.String(), "\n")
}

// printStates prints the line that sums up the states.
func printStates(w io.Writer, r *cleanup.Report) {
	if len(r.Databases) == 0 {
		fmt.Fprintln(w, "No databases found.")
		return
	}
	counts := map[cleanup.State]int{}
	for i := range r.Databases {
		counts[r.Databases[i].State]++
	}
	var parts []string
	for _, state := range []cleanup.State{cleanup.InUse, cleanup.Unknown, cleanup.Free} {
		if n := counts[state]; n > 0 {
			parts = append(parts, humanize.Comma(int64(n))+" "+strings.ReplaceAll(string(state), "-", " "))
		}
	}
	fmt.Fprintf(w, "%s: %s.\n", count(len(r.Databases), "database"), strings.Join(parts, ", "))
}
