// Package compat tests the driver against the drivers that programs come from,
// and under the frameworks that they use. It is a module apart so that none of
// those reach a user's go.mod, and it needs cgo for mattn/go-sqlite3.
//
// That its tests link at all shows that the driver needs no build flag beside
// mattn and modernc, here, or beside the engine's driver, in engine/.
package compat
