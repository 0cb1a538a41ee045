package marks

import (
	"encoding/json"
	"slices"

	"github.com/lastrites/lastrites/internal/kube"
)

const (
	// GuardFinalizer is lastrites' own. It is protected, and never a task.
	GuardFinalizer = "lastrites.dev/credential-guard"
	// GuardLabel lets the guarded objects be listed.
	GuardLabel = "lastrites.dev/guarded"
	// NeededBy lists the claims, as JSON.
	NeededBy = "lastrites.dev/needed-by"
)

// GuardUser is an object, in the same namespace, whose cleanup needs a guarded one.
type GuardUser struct {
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

// GuardClaim is a keeper's word that a user needs the object.
type GuardClaim struct {
	GuardUser
	// Keeper is zero where it was not recorded.
	Keeper Keeper `json:"keeper,omitzero"`
}

// GuardClaims is why an object is guarded.
func GuardClaims(object *kube.Object) (claims []GuardClaim) {
	// Whoever can spoil the list could as well take the finalizer off.
	_ = json.Unmarshal([]byte(object.Annotations[NeededBy]), &claims)
	return claims
}

// GuardUsers is who an object was last known to be needed by.
func GuardUsers(object *kube.Object) (users []GuardUser) {
	for _, claim := range GuardClaims(object) {
		if !slices.Contains(users, claim.GuardUser) {
			users = append(users, claim.GuardUser)
		}
	}
	return users
}

// OnlyGuarded reports whether nothing but the guard keeps an object. Such an object
// waits for its users, so none of them may wait for it.
func OnlyGuarded(object *kube.Object) bool {
	return object.Terminating() && slices.Equal(object.Finalizers, []string{GuardFinalizer})
}
