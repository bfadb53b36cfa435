//go:build !linux && !darwin && !windows

package heap

func discard([]byte) {}
