package osfile

import (
	"hash/fnv"
	"runtime"
	"strings"
)

// A Flag is a signal that hangs on a directory until it is lowered, or the Dir closed or its process gone.
// Raising one needs only read access and writes nothing. Any number of Dirs may raise the same.
type Flag struct {
	Kind uint8
	Name string // an entry of the directory, or "" for all of them
}

// OpenBlocksRename says that nothing can be renamed onto an open file, nor a folder above an open file or folder.
const OpenBlocksRename = runtime.GOOS == "windows"

// Lend closes the directory itself where that would stand in the way of a rename.
// Its flags stay and names in it can be used, but it can no longer be listed.
func (d *Dir) Lend() {
	if OpenBlocksRename {
		d.file.Close()
	}
}

// IgnoresCase says that this system's usual file system takes names that differ only in case for one name.
const IgnoresCase = MacOS || runtime.GOOS == "windows"

// flagSpan is the number of values that names hash to.
const flagSpan = 1 << 40

func (f Flag) hash() int64 {
	name := f.Name
	if IgnoresCase {
		name = strings.ToLower(name)
	}
	h := fnv.New64a()
	h.Write([]byte(name))
	return int64(h.Sum64() % flagSpan)
}
