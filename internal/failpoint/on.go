//go:build failpoint

// Package failpoint names the steps inside race and crash windows, so that tests can force an order.
package failpoint

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

var (
	mu     sync.Mutex
	pauses = strings.Fields(os.Getenv("OWNERDB_PAUSE"))
)

// At pauses the first time that a step listed in OWNERDB_PAUSE is reached: it prints
// "paused STEP" and waits for a line on standard input. The test may kill the process instead.
func At(step string) {
	mu.Lock()
	defer mu.Unlock()
	if i := slices.Index(pauses, step); i >= 0 {
		pauses = slices.Delete(pauses, i, i+1)
		fmt.Println("paused", step)
		_, _ = fmt.Scanln()
	}
}

// Err returns the error number that OWNERDB_FAIL, written "CALL=NUMBER", gives for call.
func Err(call string) error {
	if number, ok := strings.CutPrefix(os.Getenv("OWNERDB_FAIL"), call+"="); ok {
		n, _ := strconv.Atoi(number)
		return syscall.Errno(n)
	}
	return nil
}
