module github.com/ownerdb/ownerdb/benchmarks/wazero

go 1.27.0

require github.com/ncruces/go-sqlite3 v0.32.0

require (
	github.com/ncruces/julianday v1.0.0 // indirect
	github.com/tetratelabs/wazero v1.11.0 // indirect
	golang.org/x/sys v0.41.0 // indirect
)
