//go:build linux || darwin

package inuse

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/test/testproc"
)

func TestLsofAgreesWithTheSystemsScan(t *testing.T) {
	lsof, err := exec.LookPath("lsof")
	if err != nil {
		testproc.Skip(t, "lsof is not installed")
	}
	files, dir := Files{}, t.TempDir()
	var ids []osfile.ID
	for _, name := range []string{"held \n.db", "free.db"} {
		f, err := osfile.Anywhere.Open(filepath.Join(dir, name), osfile.Write|osfile.New)
		if err != nil {
			t.Fatal(err)
		}
		info, _ := f.Stat()
		f.Close()
		files[info.ID], ids = filepath.Join(dir, name), append(ids, info.ID)
	}
	child := testproc.Start(t, exec.Command("sh", "-c", `exec 3<"$0" 4<"$0"; echo ready; read -r _`, files[ids[0]]))
	child.Expect("ready")

	byLsof, err := scanLsof(t.Context(), files, lsof)
	bySystem, _ := Scan(t.Context(), files)
	for _, holders := range []Holders{byLsof, bySystem} {
		if !slices.Equal(holders[ids[0]], []int{child.PID()}) || holders[ids[1]] != nil {
			t.Errorf("holders %v (%v), want only %d", holders, err, child.PID())
		}
	}
	for _, broken := range []string{"false", "true"} {
		if _, err := scanLsof(t.Context(), files, broken); err == nil {
			t.Errorf("an lsof that acts like %s reads as no holders", broken)
		}
	}
}
