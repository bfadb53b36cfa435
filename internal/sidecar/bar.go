package sidecar

import (
	"os"
	"path/filepath"

	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/proc"
)

// Bar returns the flag that keeps openers away from an entry of a directory, or with "" from all of them,
// and from everything below. It covers what a fence cannot: databases that do not exist yet, or any more.
func Bar(name string) osfile.Flag { return osfile.Flag{Kind: 0, Name: name} }

// Draining is the flag that a drain raises on each directory where it has a bar. It asks the owners that are
// already behind those bars to leave.
var Draining = osfile.Flag{Kind: 3}

// Barred reports whether a bar stands anywhere above path, and who says that they raised it.
func Barred(path string) (by Holder, barred bool) {
	for child, parent := path, filepath.Dir(path); child != parent && !barred; child, parent = parent, filepath.Dir(parent) {
		dir, err := osfile.OpenDir(parent)
		if err != nil {
			continue
		}
		// Reading a directory is enough to bar it. So a bar that any user could have raised
		// does not count against a database that not every user can reach.
		if raised, _ := dir.Raised(Bar(filepath.Base(child))); raised && (!public(parent) || public(filepath.Dir(path))) {
			by, barred = signer(dir), true
		}
		dir.Close()
	}
	return by, barred
}

// Barrer returns who says that they have raised a bar above path, or else in it.
func Barrer(path string) Holder {
	by, barred := Barred(path)
	if barred {
		return by
	}
	dir, err := osfile.OpenDir(path)
	if err != nil {
		return by
	}
	defer dir.Close()
	return signer(dir)
}

func signer(dir *osfile.Dir) (by Holder) {
	if pid := dir.Signer(); pid != 0 && !(proc.ID{PID: pid}).Gone() {
		by = Unstamped(pid)
		by.Label, by.Role = "ownerdb fence or uninstall", RoleFence
	}
	return by
}

// public reports whether every user can open the directory.
func public(dir string) bool {
	for need := os.FileMode(0o005); ; need, dir = 0o001, filepath.Dir(dir) {
		if info, err := osfile.Anywhere.Stat(dir); err == nil && info.Mode&need != need {
			return false
		}
		if dir == filepath.Dir(dir) {
			return true
		}
	}
}
