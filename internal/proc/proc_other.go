//go:build !linux && !darwin && !windows

package proc

import "errors"

func Lookup(int) (Info, error)   { return Info{}, errors.ErrUnsupported }
func Describe(int) (string, int) { return "", -1 }
func here() Place                { return Place{} }
func all() []Info                { return nil }
func commandLine(int) []string   { return nil }
func (ID) waitForExit()          {}
