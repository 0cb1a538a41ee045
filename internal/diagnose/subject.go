package diagnose

import "strings"

// MissingController names the controller that one of a node's causes finds missing, whatever
// the node's kind. It is empty for any other cause.
func (n *Node) MissingController(cause *Cause) string {
	if cause.Reason != ControllerMissing {
		return ""
	}
	controller := n.finalizer(cause.Finalizer).state.controller
	if !controller.PerGroup {
		return controller.Name
	}
	service, _, _ := strings.Cut(n.Object.Kind.Group, ".")
	return controller.Name + " for " + service
}

// Suggest is a lastrites command with the flags that remedies carry. The namespace may be empty.
func (d Diagnoser) Suggest(namespace string, args ...string) Command {
	s := snapshot{Diagnoser: d.withDefaults()}
	return s.command(s.Command, namespace, append(args, s.OwnFlags...)...)
}
