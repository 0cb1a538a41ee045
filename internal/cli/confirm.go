package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

var errDeclined = errors.New("not confirmed; nothing was changed")

func (a *app) addYesFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "Do not ask for confirmation")
}

// confirm passes only on --yes or on a yes typed at a terminal.
func (a *app) confirm(ctx context.Context, question string) error {
	if a.yes {
		return nil
	}
	if file, isFile := a.In.(*os.File); !isFile || !term.IsTerminal(int(file.Fd())) {
		return errors.New("there is no terminal to ask on, so nothing was changed; pass --yes to go ahead")
	}
	fmt.Fprintf(a.ErrOut, "%s [y/N] ", question)
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.In).ReadString('\n')
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-typed:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
		fmt.Fprintln(a.ErrOut)
	}
	return errDeclined
}
