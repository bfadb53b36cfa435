package main

import "github.com/ownerdb/ownerdb/benchmarks/internal/cleanbench"

// These peers are Linux's: fuser, lsof, GNU find and pid namespaces.
func init() {
	cleanbench.Play()
	sections = append(sections,
		section{"cleanup", "check, status, gc, uninstall, fence and run against fuser, lsof and find", cleanbench.Run},
		section{"claim", "a claim and its release against gofrs/flock and a pid file", cleanbench.Claim},
		section{"situations", "which ways of asking whether a database is in use answer rightly", cleanbench.Situations})
}
