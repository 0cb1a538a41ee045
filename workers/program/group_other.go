//go:build !unix

package program

import "os/exec"

func runGroup(cmd *exec.Cmd) error { return cmd.Run() }
