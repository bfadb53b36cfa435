// Command ownerdb says who has SQLite databases open, and removes those that nobody wants.
package main

import (
	"os"

	"github.com/ownerdb/ownerdb/cmd/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
