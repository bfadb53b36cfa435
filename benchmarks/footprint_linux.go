package main

import "github.com/ownerdb/ownerdb/benchmarks/internal/driverbench"

// This section reads /proc.
func init() {
	driverbench.PlayFootprint()
	sections = append(sections,
		section{"footprint", "memory, descriptors and mappings of 3,000 open databases against mattn", driverbench.Footprint})
}
