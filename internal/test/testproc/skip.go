package testproc

import (
	"os"
	"os/exec"
	"sync"
	"testing"
)

// Skip skips a test, unless OWNERDB_TEST_ALL says that everything has been installed. Then the test fails.
func Skip(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("OWNERDB_TEST_ALL") != "" {
		t.Fatal("cannot run:", why)
	}
	t.Skip(why)
}

// Need calls [Skip] unless the programs are installed.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil || program == "python3" && !pythonRuns() {
			Skip(t, program+" is not installed")
		}
	}
}

// Windows and macOS come with a python3 that only offers to install Python.
var pythonRuns = sync.OnceValue(func() bool { return exec.Command("python3", "-c", "import sqlite3").Run() == nil })
