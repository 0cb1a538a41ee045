// Package related is how a built-in handler reaches the objects around its task.
package related

import (
	"context"
	"encoding/json"
	"errors"
)

var (
	// ErrNotFound is the API server's word that an object does not exist.
	ErrNotFound = errors.New("not found")
	// ErrNoSuchKind means that the cluster does not define the kind. A kind
	// that is defined and cannot be read gives another error.
	ErrNoSuchKind = errors.New("no such kind in this cluster")
	// ErrHeld means that a person has told lastrites to leave an object alone.
	ErrHeld = errors.New("held")
)

// Key names a related object, or with no Name all of a kind.
type Key struct {
	// Group is empty for the core group.
	Group string
	// Version is empty for the version that the cluster prefers.
	Version   string
	Kind      string
	Namespace string
	Name      string
}

// Kubernetes reaches the objects that a cleanup involves, with lastrites' own
// rights. A handler must therefore not follow an object's fields into another
// namespace unless the rule's config allows it.
//
// Every change is in the ledger before it is made, and is refused with
// [ErrHeld] for a held object. Changes take the object as Get or List returned
// it, so that they cannot land on a successor of the same name.
type Kubernetes interface {
	// Get returns one object as JSON.
	Get(ctx context.Context, key Key) (json.RawMessage, error)
	// List returns the objects that match a label selector, which may be
	// empty. An empty key.Namespace means every namespace.
	List(ctx context.Context, key Key, selector string) ([]json.RawMessage, error)
	// Search is List for the metadata of every kind, in every namespace. If some
	// kind cannot be listed, the error comes with what was found.
	Search(ctx context.Context, selector string) ([]json.RawMessage, error)

	// AllowedTo asks the API server whether a ServiceAccount may use a verb on an object.
	AllowedTo(ctx context.Context, account Key, verb string, object json.RawMessage) (bool, error)
	// CheckHold fails with [ErrHeld] for a held object. It is for acting on what
	// the object stands for, such as powering off a server.
	CheckHold(ctx context.Context, object json.RawMessage) error

	// Create returns the object as stored.
	Create(ctx context.Context, object json.RawMessage) (json.RawMessage, error)
	// Delete asks for deletion in the background. An object that is gone or
	// already terminating is a success.
	Delete(ctx context.Context, object json.RawMessage) error
	// DeleteInForeground is Delete, but the object stays until its dependents have gone.
	DeleteInForeground(ctx context.Context, object json.RawMessage) error
	// Patch applies a JSON merge patch and returns the result. It fails if the
	// object has changed since it was read, or if the patch sets finalizers.
	Patch(ctx context.Context, object, patch json.RawMessage) (json.RawMessage, error)
	// RemoveFinalizer removes a finalizer that the task's own controller put
	// on a related object, and returns the result. It fails if the object has
	// changed since it was read.
	RemoveFinalizer(ctx context.Context, object json.RawMessage, finalizer string) (json.RawMessage, error)
}
