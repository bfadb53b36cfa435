//go:build !linux

package vfs

import engine "github.com/ncruces/go-sqlite3/vfs"

func startWriting(engine.File) {}
