package cli

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/ownerdb/ownerdb/cleanup"
)

// A value is a flag that a function parses.
type value struct {
	kind, text string
	set        func(string) error
}

func (v *value) String() string { return v.text }
func (v *value) Type() string   { return v.kind }

func (v *value) Set(s string) error {
	v.text = s
	return v.set(s)
}

func parsed[T any](kind string, parse func(string) (T, error), store func(T)) *value {
	return &value{kind: kind, set: func(s string) error {
		result, err := parse(s)
		store(result)
		return err
	}}
}

func durationFlag(cmd *cobra.Command, target *time.Duration, name, usage string) {
	v := parsed("duration", cleanup.ParseDuration, func(d time.Duration) { *target = d })
	if *target != 0 {
		v.text = target.String()
	}
	cmd.Flags().Var(v, name, usage)
}

func waitFlags(cmd *cobra.Command, wait *time.Duration, missingOK *bool) {
	durationFlag(cmd, wait, "wait", "wait this long for databases that are in use")
	cmd.Flags().BoolVar(missingOK, "missing-ok", false, "pass over a PATH that does not exist")
}

func drainFlag(cmd *cobra.Command, drain *bool) {
	cmd.Flags().BoolVar(drain, "drain", false, "while waiting, make new owners wait and ask the present ones to leave (waits 4s without --wait)")
}

func parseSize(s string) (int64, error) {
	// A comma is a decimal point to some and a thousands separator to others.
	size, err := humanize.ParseBytes(strings.TrimSpace(s))
	if err != nil || size > math.MaxInt64 || strings.Contains(s, ",") {
		return 0, fmt.Errorf("bad size %q: write it as in 500MB, 1.5GB or 2GiB", s)
	}
	return int64(size), nil
}

func needPaths(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("%s needs a database or a directory", cmd.Name())
	}
	expandHome(args)
	return nil
}

// needTwo wants two paths, which the command's usage line names.
func needTwo(cmd *cobra.Command, args []string) error {
	if len(args) != 2 {
		return fmt.Errorf("%s needs two paths: %s", cmd.Name(), cmd.Use)
	}
	expandHome(args)
	return nil
}

// needCommand wants paths, then "--", then a command.
func needCommand(cmd *cobra.Command, args []string) error {
	dash := cmd.ArgsLenAtDash()
	if dash < 0 || dash == len(args) {
		return errors.New(`the command to run must follow "--"`)
	}
	return needPaths(cmd, args[:dash])
}

// expandHome reads "~/" as a shell would, since launch configurations and unit files have none.
func expandHome(paths []string) {
	for i, path := range paths {
		if len(path) > 1 && path[0] == '~' && os.IsPathSeparator(path[1]) {
			_, literalErr := os.Lstat("~")
			if home, err := os.UserHomeDir(); err == nil && literalErr != nil {
				paths[i] = home + string(filepath.Separator) + path[2:]
			}
		}
	}
}
