package claim

import (
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// Pin returns the claim's open database, for questions about the file and its locks. The claim still closes it.
func (c *Claim) Pin() *osfile.File { return c.pin }

// MakeWay is for a claim whose database has been replaced and is still open. The claim stops being the singleton
// of the name, so that its owner can claim the new database as one.
func (c *Claim) MakeWay() {
	if c.request.Singleton && c.slot != 0 {
		_ = c.Update(func(s *sidecar.Stamp) { s.Singleton = false }) // the stamp only informs
		c.sidecar.UnlockSingleton()
	}
}
