// Package guarded is the marks that the credential guard leaves on an object.
package guarded

import (
	"encoding/json"
	"slices"

	"github.com/lastrites/lastrites/internal/kube"
)

const (
	// Finalizer is lastrites' own. It is protected, and never a task.
	Finalizer = "lastrites.dev/credential-guard"
	// Label lets the guarded objects be listed.
	Label = "lastrites.dev/guarded"
	// NeededBy lists some of the users, as JSON.
	NeededBy = "lastrites.dev/needed-by"
)

// User is an object, in the same namespace, whose cleanup needs a guarded one.
type User struct {
	Group     string `json:"group"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Finalizer string `json:"finalizer"`
}

// Users is who an object was last known to be needed by.
func Users(object *kube.Object) (users []User) {
	// Anyone who can edit the object can spoil the list, which only informs.
	_ = json.Unmarshal([]byte(object.Annotations[NeededBy]), &users)
	return users
}

// OnlyByUs reports whether nothing but the guard keeps an object. Such an object
// waits for its users, so none of them may wait for it.
func OnlyByUs(object *kube.Object) bool {
	return object.Terminating() && slices.Equal(object.Finalizers, []string{Finalizer})
}
