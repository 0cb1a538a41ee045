package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/safetext"
)

// Remedy is what a person can do about a cause.
type Remedy struct {
	// Advice never quotes the cluster: in some shells a pasted comment is a command.
	Advice string
	// Commands are run in order. A second way out is among them as a comment.
	Commands []Command
}

func advise(advice string, commands ...Command) Remedy { return Remedy{advice, commands} }

// Command is a shell command's words, each already quoted.
type Command []string

// Commented is the command as a comment, which pasting does not run.
func (c Command) Commented() Command { return slices.Concat(Command{"#"}, c) }

// IsComment reports whether the command is [Command.Commented].
func (c Command) IsComment() bool { return c[0] == "#" }

// or adds another way out. It is live only if it is the only command, since
// pasted ones would race each other.
func (r Remedy) or(command Command) Remedy {
	if len(r.Commands) > 0 {
		command = command.Commented()
	}
	r.Commands = append(r.Commands, command)
	return r
}

// String is a script: the advice as a comment, then the commands.
func (r Remedy) String() string {
	lines := []string{"# " + safetext.Line(r.Advice)}
	for _, command := range r.Commands {
		lines = append(lines, strings.Join(command, " "))
	}
	return strings.Join(lines, "\n")
}

func (s *snapshot) command(program, namespace string, args ...string) Command {
	if namespace != "" {
		args = append(args, "--namespace="+namespace)
	}
	command := Command(strings.Fields(program))
	for _, arg := range slices.Concat(args, s.Flags) {
		command = append(command, safetext.Word(arg))
	}
	return command
}

func (s *snapshot) kubectl(args ...string) Command { return s.command("kubectl", "", args...) }

func (s *snapshot) kubectlOn(object *kube.Object, verb string, args ...string) Command {
	return s.command("kubectl", object.Namespace, slices.Concat([]string{verb, target(object)}, args)...)
}

func (s *snapshot) lastrites(object *kube.Object, verb string, flags ...string) Command {
	return s.command(s.Command, object.Namespace, slices.Concat([]string{verb, target(object)}, flags, s.OwnFlags)...)
}

func target(object *kube.Object) string { return object.Kind.String() + "/" + object.Name }

// finish adds to one way out the way to do without the controller.
func (w *walk) finish(n *Node, finalizer Finalizer, advice string, commands ...Command) Remedy {
	way, command := w.withoutController(n, finalizer)
	if command != nil {
		return Remedy{advice + " Or " + way, commands}.or(command)
	}
	if len(commands) == 0 {
		commands = append(commands, w.kubectlOn(n.Object, "describe"))
	}
	return Remedy{advice + " " + way, commands}
}

// deadEnd is finish where the controller has no way out.
func (w *walk) deadEnd(n *Node, finalizer Finalizer, why string) Remedy {
	way, command := w.withoutController(n, finalizer)
	if command == nil {
		return w.finish(n, finalizer, why)
	}
	return advise(why+" So "+way, command)
}

// withoutController has no command for a finalizer that is protected or in use.
func (w *walk) withoutController(n *Node, finalizer Finalizer) (advice string, command Command) {
	switch entry := finalizer.entry; {
	case finalizer.Protected:
		return "Do not strip this finalizer: it protects " + cmp.Or(entry.Protects, "data") + ".", nil
	case finalizer.inUse:
		return "Whatever still uses it has to go first.", nil
	case entry.DefaultHandler() == catalog.Inspect && finalizer.NothingToClean != "":
		return "have lastrites release it: there is nothing to clean.", w.lastrites(n.Object, "resolve")
	case entry.Handler != "":
		return "have lastrites run the cleanup.", w.lastrites(n.Object, "resolve")
	case entry.Offers(n.Object) != "":
		advice := "have lastrites run the cleanup; with --strip in place of --handler, it is skipped."
		if len(entry.ConfigFoundIn) > 0 {
			advice += " Replace each VALUE first."
		}
		return advice, w.lastrites(n.Object, "resolve", entry.FlagsToChoose()...)
	}
	return "clean up by hand, then strip the finalizer.", w.lastrites(n.Object, "resolve", "--strip")
}

// warnOfCleanup says what is destroyed once a cause is cleared and the
// controllers go on. The names are the cluster's text, so they are evidence.
func (w *walk) warnOfCleanup(cause *Cause) {
	var destroyed, resources []string
	for _, object := range cause.Blocks {
		n := w.nodes[keyOf(object)]
		for _, finalizer := range n.Finalizers {
			if !n.Doomed || !cause.concerns(finalizer) || finalizer.entry.Destroys(finalizer.Stakes) == "" {
				continue
			}
			destroyed = appendNew(destroyed, finalizer.entry.CleanupDestroys)
			if w.gathersEvidence && len(finalizer.LeftBehind) > 0 {
				resources = append(resources, fmt.Sprintf("At stake in the cleanup of %s: %s.", n.Object, finalizer.Names()))
			}
		}
	}
	if len(destroyed) > 0 {
		what := strings.Join(destroyed, ". It also destroys ")
		cause.Steps.Advice += " Mind that the cleanup destroys " + what + ". That cannot be undone."
	}
	cause.note(resources...)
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
	case r.has("--handler"):
		// It would delete the workloads of objects that the remedy does not name.
		return nil
	case r.has("resolve") && !r.has("--repair"):
		return w.lastrites(root, "resolve")
	}
	return nil
}
