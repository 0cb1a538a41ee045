//go:build unix

package program

import (
	"os/exec"
	"syscall"
)

// runGroup gives the program a process group. Its children are then stopped
// with it, and Ctrl-C at our terminal lets it finish.
func runGroup(cmd *exec.Cmd) error {
	stopped := false
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error {
		stopped = true
		return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM)
	}
	err := cmd.Run()
	if stopped {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	}
	return err
}
