//go:build !failpoint

// Package failpoint names the steps inside race and crash windows, so that tests can force an order.
// Without the build tag "failpoint" every call is inlined to nothing.
package failpoint

// At marks a step.
func At(string) {}

// Err marks a system call that a test may make fail.
func Err(string) error { return nil }
