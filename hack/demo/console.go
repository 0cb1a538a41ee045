package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/term"
)

const consoleCommand = "lastrites ui --no-browser"

// console starts the console, and returns its link.
func (s *shell) console() string {
	ui := s.command(consoleCommand)
	stdout, err := ui.StdoutPipe()
	if err == nil {
		err = ui.Start()
	}
	if err != nil {
		s.fail(err)
		return ""
	}
	link, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		s.fail(fmt.Errorf("%s printed no link: %w", consoleCommand, err))
	}
	s.service.Go(func() { _ = ui.Wait() })
	return strings.TrimSpace(link)
}

// offerConsole keeps the cluster for as long as a person at the terminal wants it.
func offerConsole(s *shell) {
	s.say("The console shows all of this, and the dead letter is yours to decide.")
	s.printf("$ %s\n%s\n", consoleCommand, s.console())
	if !term.IsTerminal(int(os.Stdin.Fd())) || !term.IsTerminal(int(os.Stdout.Fd())) {
		s.say("The link ends here. On a terminal, the demo waits for you to open it.")
		return
	}
	s.say("Open that link. Enter ends the demo.")
	entered := make(chan struct{})
	go func() {
		_, _ = bufio.NewReader(os.Stdin).ReadString('\n')
		close(entered)
	}()
	select {
	case <-entered:
	case <-s.ctx.Done():
	}
}

// showTo runs a program with the console's link as its last argument.
func showTo(s *shell, viewer []string) {
	program := exec.CommandContext(s.ctx, viewer[0], append(viewer[1:], s.console())...)
	program.Stderr = os.Stderr
	s.fail(program.Run())
}
