package diagnose

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/plain"
)

// Remedy is what a person can do about a cause.
type Remedy struct {
	// Advice never quotes the cluster: in some shells a pasted comment is a command.
	Advice   string
	Commands []Command
}

// Command is a shell command's words, each already quoted.
type Command []string

// String is a script: the advice as a comment, then the commands.
func (r Remedy) String() string {
	lines := []string{"# " + plain.Line(r.Advice)}
	for _, command := range r.Commands {
		lines = append(lines, strings.Join(command, " "))
	}
	return strings.Join(lines, "\n")
}

func needsQuotes(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-./=_@%+:,", r)
}

func (s *snapshot) command(program, namespace string, args ...string) Command {
	if namespace != "" {
		args = append(args, "--namespace="+namespace)
	}
	command := Command(strings.Fields(program))
	for _, arg := range slices.Concat(args, s.Flags) {
		if strings.ContainsFunc(arg, needsQuotes) {
			arg = "'" + strings.ReplaceAll(plain.Line(arg), "'", `'\''`) + "'"
		}
		command = append(command, arg)
	}
	return command
}

func (s *snapshot) kubectl(namespace string, args ...string) Command {
	return s.command("kubectl", namespace, args...)
}

func (s *snapshot) lastrites(object *kube.Object, verb string, flags ...string) Command {
	return s.command(s.Command, object.Namespace, slices.Concat([]string{verb, target(object)}, flags, s.OwnFlags)...)
}

func target(object *kube.Object) string { return object.Kind.String() + "/" + object.Name }

// finish adds to some advice the way to do without the controller. It never
// offers to strip a protected finalizer.
func (w *walk) finish(n *Node, finalizer Finalizer, advice string, commands ...Command) Remedy {
	entry := w.entryOf(finalizer.Name)
	if entry.CleanupDestroys != "" {
		advice += " Mind that its cleanup destroys " + entry.CleanupDestroys + "."
	}
	switch {
	case finalizer.Protected:
		advice += " Do not strip this finalizer: it protects " + cmp.Or(entry.Protects, "data") + "."
		if len(commands) == 0 {
			commands = append(commands, w.kubectl(n.Object.Namespace, "describe", target(n.Object)))
		}
	case entry.Handler != "":
		advice += " Or have lastrites run the cleanup."
		commands = append(commands, w.lastrites(n.Object, "resolve"))
	default:
		advice += " Or clean up by hand, then strip the finalizer."
		commands = append(commands, w.lastrites(n.Object, "resolve", "--strip"))
	}
	return Remedy{advice, commands}
}

// repair offers resolve --repair on what the user asked about.
func (w *walk) repair(n *Node, advice string) Remedy {
	if len(w.graph.Roots) == 1 {
		n = w.graph.Roots[0]
	}
	return Remedy{advice, []Command{w.lastrites(n.Object, "resolve", "--repair")}}
}

func (r Remedy) has(word string) bool {
	return slices.ContainsFunc(r.Commands, func(command Command) bool { return slices.Contains(command, word) })
}

// wholesale is a remedy's resolve command, aimed at what the user asked about.
func (w *walk) wholesale(r Remedy) Command {
	switch root := w.graph.Roots[0].Object; {
	case r.has("--strip"):
		return w.lastrites(root, "resolve", "--strip")
	case r.has("resolve") && !r.has("--repair"):
		return w.lastrites(root, "resolve")
	}
	return nil
}
