// Command manpage writes ownerdb's manual pages into the directory that is its argument.
// It is apart from ownerdb so that the command does not link a Markdown renderer.
package main

import (
	"log"
	"os"

	"github.com/spf13/cobra/doc"

	"github.com/ownerdb/ownerdb/cmd/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manpage DIR")
	}
	root := cli.Root()
	header := &doc.GenManHeader{Section: "1", Source: "ownerdb " + root.Version, Manual: "ownerdb manual"}
	if err := doc.GenManTree(root, header, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
