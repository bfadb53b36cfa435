package claim

import (
	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// Pin returns the claim's open database, for questions about the file and its locks. The claim still closes it.
func (c *Claim) Pin() *osfile.File { return c.pin }

// Renumbered reports whether the database was empty when it was pinned, and has been given id since.
// See [osfile.Mount.LateIDs].
func (c *Claim) Renumbered(id osfile.ID) bool {
	if !osfile.MacOS || c.pin == nil || c.pinned.Size != 0 {
		return false
	}
	now, err := c.pin.Stat()
	return err == nil && now.ID == id
}

// MakeWay is for a claim whose database has been replaced and is still open. The claim stops being the singleton
// of the name, so that its owner can claim the new database as one.
func (c *Claim) MakeWay() {
	if c.request.Singleton && c.slot != 0 {
		_ = c.Update(func(s *sidecar.Stamp) { s.Singleton = false }) // the stamp only informs
		c.sidecar.UnlockSingleton()
	}
}

// Watch is for the last claim on a database that has been moved away from its WAL. The next claim or lock
// then sets that WAL aside, unless the database has come back.
func (c *Claim) Watch() error {
	if !c.published {
		return nil
	}
	return c.edit(func() error {
		files, err := family.Stat(osfile.Anywhere, c.path, family.Companions, family.Member.Name)
		if err != nil || c.sidecar.Content != sidecar.Valid || !c.sidecar.Alone(c.slot) {
			return err
		}
		if files[family.DB].Info, err = c.pin.Stat(); err != nil {
			return err
		}
		return c.sidecar.Record(family.Watched(c.sidecar.Header, &files))
	})
}
