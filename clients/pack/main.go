// Command pack writes the npm packages and the wheels around binaries that are already built.
// It runs in the folder clients, and needs neither Node nor Python.
//
//	go run ./pack VERSION DIR GOOS/GOARCH=BINARY...
package main

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path"
	"strings"
	"time"
)

// A platform is one system and processor, by the names that npm and Python give it.
type platform struct{ os, cpu, wheel string }

// The binaries are static, so they serve glibc and musl alike. Go needs macOS 12.
var platforms = map[string]platform{
	"linux/amd64":   {"linux", "x64", "manylinux_2_17_x86_64.musllinux_1_1_x86_64"},
	"linux/arm64":   {"linux", "arm64", "manylinux_2_17_aarch64.musllinux_1_1_aarch64"},
	"darwin/amd64":  {"darwin", "x64", "macosx_12_0_x86_64"},
	"darwin/arm64":  {"darwin", "arm64", "macosx_12_0_arm64"},
	"windows/amd64": {"win32", "x64", "win_amd64"},
	"windows/arm64": {"win32", "arm64", "win_arm64"},
}

// fixedTime dates every member, so that the same source gives the same packages.
var fixedTime = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// A file is a member of a package.
type file struct {
	name string
	mode fs.FileMode
	data []byte
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 4 {
		log.Fatal("usage: pack VERSION DIR GOOS/GOARCH=BINARY...")
	}
	version, out := strings.TrimPrefix(os.Args[1], "v"), os.Args[2]
	err := packNodeClient(out, version)
	for _, arg := range os.Args[3:] {
		target, source, _ := strings.Cut(arg, "=")
		p, known := platforms[target]
		if !known {
			log.Fatalf("pack: no package for %q", target)
		}
		binary := file{"ownerdb", 0o755, read(source)}
		if p.os == "win32" {
			binary.name += ".exe"
		}
		err = errors.Join(err, packNodeBinary(out, version, p, binary), packWheel(out, version, p, binary))
	}
	if err != nil {
		log.Fatal("pack: ", err)
	}
}

func read(name string) []byte {
	data, err := os.ReadFile(name)
	if err != nil {
		log.Fatal("pack: ", err)
	}
	return data
}

func license() []byte { return read("../LICENSE") }
func readme() []byte  { return read("../docs/clients.md") }

func text(name, format string, args ...any) file {
	return file{name, 0o644, fmt.Appendf(nil, format, args...)}
}

// sources returns the files directly in the folder dir of a client, named from that client's root.
func sources(client, dir string) (files []file, err error) {
	entries, err := os.ReadDir(path.Join(client, dir))
	for _, entry := range entries {
		if name := path.Join(dir, entry.Name()); entry.Type().IsRegular() {
			f := file{name, 0o644, read(path.Join(client, name))}
			if strings.HasPrefix(string(f.data), "#!") {
				f.mode = 0o755
			}
			files = append(files, f)
		}
	}
	return files, err
}
