package sidecar

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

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
// If it finds none and a directory has failed to answer, it returns why: there may be one.
func Barred(path string) (by Holder, barred bool, doubt error) {
	for child, parent := path, filepath.Dir(path); child != parent; child, parent = parent, filepath.Dir(parent) {
		dir, err := osfile.OpenDir(parent)
		if err == nil {
			barred, err = dir.Raised(Bar(filepath.Base(child)))
			// Reading a directory is enough to bar it. So a bar that any user could have raised
			// does not count against a database that not every user can reach.
			if barred = barred && (!public(parent) || public(filepath.Dir(path))); barred {
				by = signer(dir)
			}
			dir.Close()
		}
		if barred {
			return by, true, nil
		}
		if err != nil && !CannotBar(err) {
			doubt = fmt.Errorf("cannot tell whether a fence is at work there: %w", err)
		}
		if osfile.Shortage(err) { // which no later failure may hide
			break
		}
	}
	return by, false, doubt
}

// CannotBar reports whether err says that a directory takes no bars: it is not there, this user may not read it,
// or its file system has no such locks.
func CannotBar(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || osfile.NameTooLong(err) ||
		errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL)
}

// Barrer returns who says that they have raised a bar above path, or else in it.
func Barrer(path string) Holder {
	by, barred, _ := Barred(path)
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
