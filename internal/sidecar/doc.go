// Package sidecar is the file beside a database that says who holds it: its format, and the locks on it.
// docs/protocol.md specifies both. Package claim uses it for openers, and package family for cleanup.
//
// # Who does what
//
// An opener takes one slot of the sidecar. Cleanup runs [Test], which writes nothing, or raises a [Fence], which
// takes every slot. Each lock on a named file is followed by a check that the name still leads to it, since it
// may have been removed in between.
//
// # Lock order
//
// Slot or fence, then the singleton bytes and the pin on the database, then the edit byte. No call blocks in the
// kernel, and whoever meets a fence lets go of everything before waiting, so there is no deadlock. The header is
// written only under a slot and the edit byte, or under a fence. A slot's stamp is written only by its tenant,
// or by whoever closes the stamps of the dead while no other slot is taken.
//
// # Version skew
//
// The magic, the place of the version and every lock byte are the same in all formats. So an older program can
// hold and test a newer sidecar. It writes nothing there, and removes nothing on its word. Within format 1,
// a program that does not know the later fields of the [Header] zeroes them, so zero must be safe for each.
//
// # Odd file systems
//
// Where locks may not reach other kernels, the stamp says so. Such a stamp, while unclosed, is the only trace of
// an owner elsewhere, so no other kernel reuses or closes it. Where there is no room or no right to write,
// a claim makes do with the spare byte or the pin alone.
package sidecar
