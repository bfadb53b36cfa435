module github.com/ownerdb/ownerdb/benchmarks

go 1.26.0

replace github.com/ownerdb/ownerdb => ..

require (
	github.com/gofrs/flock v0.13.2
	github.com/mattn/go-sqlite3 v1.14.55
	github.com/ncruces/go-sqlite3 v0.39.1
	github.com/ownerdb/ownerdb v0.0.0
	modernc.org/sqlite v1.64.0
)
