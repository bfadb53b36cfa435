package cleanup_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
)

// exampleDir returns a directory with two closed databases.
func exampleDir() string {
	dir, err := os.MkdirTemp("", "example")
	for name, lifetime := range map[string]string{"main.db": "keep", "session.db": "ephemeral"} {
		if err == nil {
			err = testdb.Make(filepath.Join(dir, name), lifetime)
		}
	}
	if err != nil {
		log.Fatal(err)
	}
	return dir
}

func ExampleGC() {
	dir := exampleDir()
	defer os.RemoveAll(dir)

	report, err := cleanup.GC(context.Background(), []string{dir}, cleanup.GCOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for _, d := range report.Databases {
		fmt.Println(filepath.Base(d.Path), d.Action, d.Cause)
	}
	// Output:
	// main.db kept keep
	// session.db removed ephemeral
}

func ExampleFence() {
	dir := exampleDir()
	defer os.RemoveAll(dir)

	guard, err := cleanup.Fence(context.Background(), []string{dir}, cleanup.CheckOptions{})
	if err != nil {
		log.Fatal(err) // a *cleanup.NotFreeError names each holder
	}
	defer guard.Release()

	// No ownerdb opener gets in here: export, migrate, unregister the service.

	report, err := guard.Remove()
	if err != nil {
		log.Fatal(err)
	}
	removed, _ := report.Total(cleanup.Removed)
	fmt.Println(removed, "removed")
	// Output: 2 removed
}
