package main

import (
	"github.com/ownerdb/ownerdb/benchmarks/internal/cleanbench"
	"github.com/ownerdb/ownerdb/benchmarks/internal/clientbench"
)

// These peers are Linux's: fuser, lsof, GNU find and pid namespaces.
func init() {
	cleanbench.Play()
	sections = append(sections,
		section{"cleanup", "check, status, gc, uninstall, fence and run against fuser, lsof and find", cleanbench.Run},
		section{"backup", "one large database and many small ones against the sqlite3 shell's .backup", cleanbench.Backup},
		section{"claim", "a claim and its release against gofrs/flock and a pid file", cleanbench.Claim},
		section{"clients", "a claim from Node and Python against proper-lockfile and starting a process", clientbench.Run},
		section{"situations", "which ways of asking whether a database is in use answer rightly", cleanbench.Situations})
}
