// Command benchmarks measures ownerdb against its peers, in turns in one run,
// and prints each figure as a ratio beside its target.
//
//	go run . [-quick] [section...]
package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"

	"github.com/ownerdb/ownerdb/benchmarks/internal/driverbench"
)

type section struct {
	name, about string
	run         func(w io.Writer, quick bool) error
}

var sections = []section{
	{"driver", "queries, writes and connections against mattn, modernc and the engine's driver", driverbench.Run},
	{"server", "32 goroutines on one pool, against mattn as it comes and tuned", driverbench.Servers},
	{"wazero", "today's engine against its last release on wazero", driverbench.Wazero},
}

func main() {
	quick := flag.Bool("quick", false, "use small inputs and few rounds: shows that it runs, not how fast")
	profile := flag.String("cpuprofile", "", "write a CPU profile to `file`")
	flag.Usage = usage
	flag.Parse()

	var chosen []section
	for _, name := range flag.Args() {
		i := slices.IndexFunc(sections, func(s section) bool { return s.name == name })
		if i < 0 {
			fmt.Fprintf(os.Stderr, "benchmarks: no section %q\n", name)
			usage()
			os.Exit(2)
		}
		chosen = append(chosen, sections[i])
	}
	if len(chosen) == 0 {
		chosen = sections
	}
	if err := run(chosen, *quick, *profile); err != nil {
		fmt.Fprintln(os.Stderr, "benchmarks:", err)
		os.Exit(1)
	}
}

func usage() {
	fmt.Fprintln(os.Stderr, "usage: go run . [flags] [section...]\n\nsections (all by default):")
	for _, s := range sections {
		fmt.Fprintf(os.Stderr, "  %-10s %s\n", s.name, s.about)
	}
	fmt.Fprintln(os.Stderr, "\nflags:")
	flag.PrintDefaults()
}

func run(chosen []section, quick bool, profile string) error {
	if profile != "" {
		f, err := os.Create(profile)
		if err != nil {
			return err
		}
		defer f.Close()
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	fmt.Printf("%s %s/%s, %d cores\n\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	for _, s := range chosen {
		if err := s.run(os.Stdout, quick); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}
