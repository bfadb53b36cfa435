module github.com/ownerdb/ownerdb/benchmarks

go 1.27.0

replace github.com/ownerdb/ownerdb => ..

require (
	github.com/gofrs/flock v0.13.2
	github.com/mattn/go-sqlite3 v1.14.58
	github.com/ncruces/go-sqlite3 v0.39.1
	github.com/ownerdb/ownerdb v0.0.0
	modernc.org/sqlite v1.64.0
)

require (
	github.com/bmatcuk/doublestar/v4 v4.10.9 // indirect
	github.com/dustin/go-humanize v1.1.0 // indirect
	github.com/google/uuid v1.6.0 // indirect
	github.com/mattn/go-isatty v0.0.24 // indirect
	github.com/ncruces/go-sqlite3-wasm/v6 v6.9.35500 // indirect
	github.com/ncruces/go-strftime v1.1.0 // indirect
	github.com/ncruces/julianday v1.0.0 // indirect
	github.com/remyoudompheng/bigfft v0.0.0-20230129092748-24d4a6f8daec // indirect
	golang.org/x/sys v0.51.0 // indirect
	golang.org/x/text v0.45.0 // indirect
	modernc.org/libc v1.80.1 // indirect
	modernc.org/mathutil v1.7.1 // indirect
	modernc.org/memory v1.12.1 // indirect
)
