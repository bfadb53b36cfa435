package family

import (
	"testing"

	"github.com/ownerdb/ownerdb/internal/osfile"
)

func TestPrintOnFATOutlastsARename(t *testing.T) {
	wal := File{osfile.Info{Size: 4152, Modified: 1e18, RenameChangesID: true}, true}
	renamed, grown, written := wal, wal, wal
	renamed.Ino += 96
	grown.Size += 4120
	written.Modified += 2e9
	if renamed.Fingerprint() != wal.Fingerprint() || grown.Fingerprint() == wal.Fingerprint() || written.Fingerprint() == wal.Fingerprint() {
		t.Errorf("%v renamed %v, grown %v, written %v", wal.Fingerprint(), renamed.Fingerprint(), grown.Fingerprint(), written.Fingerprint())
	}
}
