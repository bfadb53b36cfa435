package cli

import "github.com/spf13/cobra"

// Cobra would refuse to run a program that Explorer has started, as it does for a shortcut to "ownerdb uninstall".
func init() { cobra.MousetrapHelpText = "" }
