package driverbench

import (
	"strings"
	"testing"
)

func TestEveryWorkloadRunsAndTheDriversAgree(t *testing.T) {
	var out strings.Builder
	if err := Run(&out, true); err != nil {
		t.Fatal(err)
	}
	for _, work := range workloads {
		if strings.Count(out.String(), work.name) < 2 {
			t.Errorf("no row for %q in each journal mode:\n%s", work.name, &out)
		}
	}
}

func TestEveryServerWorkloadRuns(t *testing.T) {
	var out strings.Builder
	if err := Servers(&out, true); err != nil {
		t.Fatal(err)
	}
	for _, work := range serverWorkloads {
		if strings.Count(out.String(), work.name) < 2 {
			t.Errorf("no row for %q in each journal mode:\n%s", work.name, &out)
		}
	}
}
