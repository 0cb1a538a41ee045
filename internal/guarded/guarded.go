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
	// NeededBy lists the claims, as JSON.
	NeededBy = "lastrites.dev/needed-by"
)

// User is an object, in the same namespace, whose cleanup needs a guarded one.
type User struct {
	Group     string `json:"group"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Finalizer string `json:"finalizer"`
}

// Keeper is one lastrites, with all its replicas and across its restarts.
type Keeper struct {
	// Account is its user name in the cluster, and Store the ID of its store.
	Account string `json:"account"`
	Store   string `json:"store"`
}

func (k Keeper) String() string { return k.Account + "/" + k.Store }

// Claim is a keeper's word that a user needs the object.
type Claim struct {
	User
	// Keeper is zero where it was not recorded.
	Keeper Keeper `json:"keeper,omitzero"`
}

// Claims is why an object is guarded.
func Claims(object *kube.Object) (claims []Claim) {
	// Whoever can spoil the list could as well take the finalizer off.
	_ = json.Unmarshal([]byte(object.Annotations[NeededBy]), &claims)
	return claims
}

// Users is who an object was last known to be needed by.
func Users(object *kube.Object) (users []User) {
	for _, claim := range Claims(object) {
		if !slices.Contains(users, claim.User) {
			users = append(users, claim.User)
		}
	}
	return users
}

// OnlyByUs reports whether nothing but the guard keeps an object. Such an object
// waits for its users, so none of them may wait for it.
func OnlyByUs(object *kube.Object) bool {
	return object.Terminating() && slices.Equal(object.Finalizers, []string{Finalizer})
}
