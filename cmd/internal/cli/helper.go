package cli

import (
	"fmt"
	"os"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/helper"
)

// helperMain is the process that holds another's claims. It is no command for people, and a client's first claim
// waits for it to start, so it has no place in the command tree.
func helperMain(args []string) int {
	if err := helper.Main(args); err != nil {
		fmt.Fprintln(os.Stderr, "ownerdb:", err)
		return exitError
	}
	return exitOK
}

// helperOptions puts run's flags in the form that the helper reads.
func helperOptions(o cleanup.RunOptions) map[string]any {
	options := map[string]any{
		"label": o.Label, "singleton": o.Singleton, "readyWithin": o.ReadyWithin.String(), "tiedToParent": o.TiedToParent,
	}
	if o.Lifetime != (cleanup.Lifetime{}) || o.NamesNone {
		options["lifetime"] = o.Lifetime.String()
	}
	return options
}
