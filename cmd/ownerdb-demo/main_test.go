package main

import (
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	if os.Getenv(partKey) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestDemoReachesItsOutcomes(t *testing.T) {
	if err := demo(); err != nil {
		t.Fatal(err)
	}
}
