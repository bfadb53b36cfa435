// Package sidecar is the ownership protocol: the file beside a database, and the locks on both.
// docs/protocol.md specifies it for other languages.
//
// # Who does what
//
// An opener takes a [Claim]: a slot of the sidecar, then the pin on the database. Cleanup runs [Test], which
// writes nothing, or raises a [Fence]: every slot, then the pin exclusively. Each lock on a named file is
// followed by a confirm that the name still leads to it, since it may have been removed in between.
//
// # Lock order
//
// Slot or fence, then singleton bytes and pin, then the edit byte. No call blocks in the kernel, and whoever
// meets a fence lets go of everything before waiting, so there is no deadlock. The header is written only under
// a slot and the edit byte, or under a fence. A slot's stamp is written only by its tenant, or by whoever seals
// the sidecar while no slot is taken.
//
// # Version skew
//
// The magic, the place of the version and every lock byte are the same in all formats. So an older program can
// hold and test a newer sidecar. It writes nothing there, and removes nothing on its word.
//
// # Odd file systems
//
// Where locks may not reach other kernels, the stamp says so. Such a stamp, while unclosed, is the only trace of
// an owner elsewhere, so no other kernel reuses or closes it. Where there is no room or no right to write,
// a claim makes do with the spare byte or the pin alone.
package sidecar
