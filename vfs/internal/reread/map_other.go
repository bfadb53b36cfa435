//go:build !linux

package reread

// Nothing is mapped on other systems. Windows, for one, would refuse to shorten the file.

type fileID struct{}

func identify(int) (fileID, int64)  { return fileID{}, 0 }
func mapForReading(_, _ int) []byte { return nil }
func unmap([]byte)                  {}
