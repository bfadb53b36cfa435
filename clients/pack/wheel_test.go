package main

import "testing"

func TestPythonVersion(t *testing.T) {
	for version, want := range map[string]string{
		"1.2.3": "1.2.3", "1.2.3-rc.1": "1.2.3rc1", "1.2.3-beta2": "1.2.3b2", "1.2.3+Build-7": "1.2.3+build.7",
		"0.0.1-ship": "0.0.1.dev0+ship", "1.0.0-my-test.2+x": "1.0.0.dev0+my.test.2.x",
	} {
		if got := pythonVersion(version); got != want {
			t.Errorf("pythonVersion(%q) = %q, want %q", version, got, want)
		}
	}
}
