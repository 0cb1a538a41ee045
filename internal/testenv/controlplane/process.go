package controlplane

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// Root is the top of the source tree.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Tools is the directory of everything that is installed or built for the tests.
func Tools() string { return cmp.Or(os.Getenv("LASTRITES_TOOLS"), filepath.Join(Root(), ".tools")) }

// Tool is the path of a program that hack/tools.sh installs.
func Tool(name string) (string, error) {
	path := filepath.Join(Tools(), "bin", name)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%s is not installed; `make test` installs it: %w", name, err)
	}
	return path, nil
}

type process struct {
	name   string
	log    string
	cmd    *exec.Cmd
	exited chan struct{}
}

func (p *ControlPlane) run(name string, args ...string) error {
	path, err := Tool(name)
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(p.dir, name+".log"))
	if err != nil {
		return err
	}
	defer log.Close()

	cmd := exec.Command(path, args...)
	cmd.Dir = p.dir
	cmd.Stdout, cmd.Stderr = log, log
	// The servers are short-lived, and the machine is shorter of cores than of memory.
	cmd.Env = append(os.Environ(), "GOGC=300")
	DieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return err
	}
	server := &process{name: name, log: log.Name(), cmd: cmd, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(server.exited)
	}()
	p.processes = append(p.processes, server)
	return nil
}

// check fails, with the end of the log, once the server has exited.
func (p *process) check() error {
	select {
	case <-p.exited:
		log, _ := os.ReadFile(p.log)
		return fmt.Errorf("%w: %s: %s", errExited, p.name, log[max(0, len(log)-2000):])
	default:
		return nil
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}
