// Package rename registers the engine's driver as "ncruces", since mattn's has
// "sqlite3" and the two must run in one process. It does what the engine's
// documented -ldflags=-X does, so that "go run ." needs no flag. Having no
// imports, it is initialized before either driver.
package rename

import _ "unsafe" // for go:linkname

//go:linkname driverName github.com/ncruces/go-sqlite3/driver.driverName
var driverName string

// Engine is the name of the engine's driver.
const Engine = "ncruces"

func init() { driverName = Engine }
