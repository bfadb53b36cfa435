//go:build !linux

package osfile

func (d *Dir) statWithoutTimes(name string) (Info, error) { return d.Stat(name) }

// StatWithoutTimes is [File.Stat] for a caller that needs none of the times. Only Linux gains by that.
func (f *File) StatWithoutTimes() (Info, error) { return f.Stat() }
