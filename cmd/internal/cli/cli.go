// Package cli is the ownerdb command: it parses, calls packages cleanup and upkeep, and prints.
package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/helper"
	"github.com/ownerdb/ownerdb/internal/inuse"
	"github.com/ownerdb/ownerdb/internal/proc"
	"github.com/ownerdb/ownerdb/internal/text"
)

// version is set by the release build. Otherwise the module's version serves.
var version string

const (
	exitOK = iota
	exitError
	exitUsage
	exitInUse
	exitUnknown
)

const exitCodes = `Exit codes:

    0  done, or free
    1  error
    2  bad usage
    3  in use (wins over 4)
    4  unknown: ownerdb could not tell`

// An app is one run of the command.
type app struct {
	json, trustLocks bool
	out              *bufio.Writer
	progress         progress
	parsed           bool // an error from here on is not one of usage
	code             int  // to exit with if there is no error
}

// A usageError is a mistake on the command line that only shows after parsing.
type usageError struct{ error }

// Main runs the command and returns its exit code.
func Main(args []string) int {
	growStack()
	inuse.NoPOSIXLocks() // the engine takes none, and no other SQLite is linked
	if len(args) > 0 && args[0] == proc.HelperVerb {
		return helperMain(args[1:])
	}
	helper.DieWithScript()
	a := &app{out: bufio.NewWriterSize(os.Stdout, 64<<10)}
	root := a.root()
	root.SetArgs(append([]string{}, args...))
	cmd, err := root.ExecuteC()
	a.progress.clear()
	if flushErr := a.out.Flush(); err == nil {
		err = flushErr
	}
	if err == nil {
		return a.code
	}
	message, code := strings.Join(errorLines(err), "\nownerdb: "), exitError
	refusal, refused := errors.AsType[*cleanup.NotFreeError](err)
	switch {
	case !a.parsed || errors.As(err, new(usageError)):
		message = text.Escape(strings.Join(strings.Fields(err.Error()), " "))
		message, code = fmt.Sprintf("%s\nRun '%s --help' for usage.", message, cmd.CommandPath()), exitUsage
	case refused:
		message, code = refusalText(cmd, refusal.Report), stateCode(refusal.Report.State())
	case errors.As(err, new(*cleanup.SingletonError)), errors.As(err, new(*cleanup.FencedError)):
		if code = exitInUse; cmd.Flags().Lookup("wait") != nil {
			message = strings.ReplaceAll(message, "the option Wait or the key _owner_wait", "--wait")
		}
	case errors.Is(err, context.Canceled):
		message = "interrupted"
	}
	fmt.Fprintln(os.Stderr, "ownerdb:", message)
	return code
}

// growStack makes the stack as large as a command needs, while it has few frames. Growing it later means
// reading about each frame from the program file, which is a twentieth of a short command's time.
//
//go:noinline
func growStack() byte {
	var frame [24 << 10]byte
	return frame[len(os.Args)%len(frame)]
}

// warn prints errors that the command goes on after.
func (a *app) warn(err error) {
	a.progress.clear()
	for _, line := range errorLines(err) {
		fmt.Fprintln(os.Stderr, "ownerdb:", line)
	}
}

// errorLines gives each of several joined errors a line that is safe for a terminal.
func errorLines(err error) (lines []string) {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || errors.Join(joined.Unwrap()...).Error() != err.Error() {
		return []string{text.Escape(err.Error())}
	}
	for _, err := range joined.Unwrap() {
		lines = append(lines, errorLines(err)...)
	}
	return lines
}

func stateCode(state cleanup.State) int {
	return map[cleanup.State]int{cleanup.InUse: exitInUse, cleanup.Unknown: exitUnknown}[state]
}

// Root returns the command tree, for generating documentation.
func Root() *cobra.Command { return new(app).root() }

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "ownerdb",
		Short: "See who has SQLite databases open, and remove those that nobody wants",
		Long: `ownerdb asks the kernel who has a SQLite database open. It never removes one that is open,
never reports an owner that has died, and when it cannot tell, it keeps the database and says why.

A PATH is a database, or a directory to search. Flags may come before or after it.

` + exitCodes,
		Example: `  ownerdb status ~/.myapp
  ownerdb gc ~/.myapp --older-than 14d --dry-run
  ownerdb check app.db && echo nobody has it open`,
		Version:           buildVersion(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		DisableAutoGenTag: true,
		PersistentPreRun:  func(*cobra.Command, []string) { a.parsed = true },
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.code = exitUsage
			cmd.SetOut(os.Stderr)
			return cmd.Help()
		},
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON document")
	root.PersistentFlags().BoolVar(&a.trustLocks, "trust-locks", false,
		"take locks and a process scan as enough on shared file systems and for other users' files")
	root.AddCommand(a.status(), a.check(), a.gc(), a.lifetime(), a.uninstall(), a.fence(), a.run(), a.kill(),
		a.backup(), a.restore(), a.move(), a.compact())
	return root
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func (a *app) options(missingOK bool) cleanup.Options {
	options := cleanup.Options{TrustLocks: a.trustLocks, MissingOK: missingOK}
	options.Progress, options.Copying = a.progress.start()
	// A small heap is not worth collecting.
	debug.SetGCPercent(400)
	show, last := options.Progress, 0
	options.Progress = func(databases int) {
		switch {
		case databases == last: // the walk is over, and the report is about to take as much memory again
			if databases >= manyDatabases {
				debug.FreeOSMemory()
			}
		case databases == manyDatabases/3:
			debug.SetGCPercent(100)
		case databases == manyDatabases && a.json:
			debug.SetGCPercent(20)
		}
		if last = databases; show != nil {
			show(databases)
		}
	}
	return options
}

// manyDatabases is where a report becomes most of the heap. From there on, garbage is collected early:
// by default it could pile up to the report's size again while the JSON is written.
const manyDatabases = 40_000

// interruptible returns a context that Ctrl-C cancels, so that a command which writes stops between databases.
// A second Ctrl-C ends the process.
func interruptible() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), heeded(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)...)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
