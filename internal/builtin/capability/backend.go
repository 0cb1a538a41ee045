package capability

import "github.com/lastrites/lastrites/workers"

// Backend is all that lastrites and its chart know of a built-in handler.
type Backend struct {
	// Name is a rule's handler.name, and the chart's rbac.backends.NAME.
	Name string
	New  func(Options) workers.Handler
	// Permissions are what the handler needs, the release of its finalizers included.
	Permissions []Permission
}

// Options is what differs between the service and a person's own machine.
type Options struct {
	// LocalPrograms lets a handler run programs that are installed here.
	LocalPrograms bool
}

// Permission is one RBAC rule.
type Permission struct {
	// Verbs, Groups and Resources are separated by spaces. The core group is "core".
	Verbs, Groups, Resources string
	Scope                    Scope
	// Value, if set, is a further value under rbac.backends.NAME, without which the rule is not granted.
	Value string
}

// FromValue makes a permission's Groups or Resources the list in its Value.
const FromValue = "$value"

// Scope is where a permission is granted. The zero value is the watched namespaces.
type Scope string

// The other scopes.
const (
	Everywhere Scope = "everywhere"
	// InValue is the namespace that the permission's Value names.
	InValue Scope = "value"
)
