// Command lastrites finishes Kubernetes deletions that are stuck on finalizers.
package main

import (
	"os"

	"github.com/lastrites/lastrites/internal/cli"
)

func main() { os.Exit(cli.Main()) }
