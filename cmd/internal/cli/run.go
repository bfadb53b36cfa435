package cli

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/helper"
	"github.com/ownerdb/ownerdb/internal/proxy"
	"github.com/ownerdb/ownerdb/internal/sidecar"
	"github.com/ownerdb/ownerdb/internal/supervise"
)

func (a *app) run() *cobra.Command {
	var options cleanup.RunOptions
	cmd := &cobra.Command{
		Use:   "run DB -- COMMAND [ARG...]",
		Short: "Run any program as the owner of a database",
		Long: `Run COMMAND as the owner of DB, which need not exist yet. DB stays owned while COMMAND lives.
ownerdb becomes COMMAND, so its pid, descriptors, signals and exit status are COMMAND's own. On Windows
it stays as the parent, and COMMAND ends with it.

With --ready-within, COMMAND reports readiness by creating the file named in OWNERDB_READY_FILE. A command that
is never ready, or whose parent goes under --tied-to-parent, gets TERM and 5 seconds later KILL, as do its children.

Exit codes: COMMAND's own. If it was not run: 1 error, 2 bad usage, 3 fenced or another singleton.`,
		Example: `  ownerdb run cache.db --lifetime 14d -- python3 server.py
  ownerdb run ~/.myapp/app.db --label mcp --singleton --ready-within 30s --tied-to-parent -- node server.js`,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() > 1 {
				return errors.New("run takes one database")
			}
			if a.json {
				return errors.New("run has no --json: standard output is the command's")
			}
			if err := sidecar.CheckLabel(options.Label); err != nil {
				return err
			}
			return needCommand(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			options.Label = cmp.Or(options.Label, proxy.DefaultLabel(args[1:]))
			if helper.CanExec() {
				return helper.Exec(args[0], newCommand(args[1:]), helperOptions(options))
			}
			options.Signals = catchSignals()
			a.code, err = cleanup.Run(cmd.Context(), args[0], newCommand(args[1:]), options)
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Label, "label", "", "name the owner, in at most 128 bytes (default: the name of the command and its script)")
	flags.Var(parsed("lifetime", cleanup.ParseLifetime, func(l cleanup.Lifetime) { options.Lifetime, options.NamesNone = l, true }),
		"lifetime", "ephemeral, a duration such as 14d, keep or none")
	flags.BoolVar(&options.Singleton, "singleton", false, "refuse to start beside another singleton")
	durationFlag(cmd, &options.ReadyWithin, "ready-within", "stop the command unless it reports readiness in this time")
	flags.BoolVar(&options.TiedToParent, "tied-to-parent", false, "stop the command when the process that started ownerdb is gone")
	return cmd
}

func newCommand(args []string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd
}

// catchSignals catches what a wrapper passes on. A signal that was ignored, as under nohup, stays ignored
// and is inherited as such.
func catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, heeded(supervise.Signals...)...)
	return signals
}

func heeded(signals ...os.Signal) []os.Signal {
	return slices.DeleteFunc(slices.Clone(signals), signal.Ignored)
}
