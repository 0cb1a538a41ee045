package clusterapi

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// RequireDrained is for a provider's handler. It refuses while a Machine's controller would still wait for its Node.
func RequireDrained(ctx context.Context, cluster related.Kubernetes, machine json.RawMessage) error {
	owner, err := backend.Decode[fields](machine)
	if err != nil {
		return err
	}
	return (&teardown{kubernetes: cluster, owner: owner}).requireDrained(ctx)
}

// DrainWaived reports whether a Machine asks that its Node not be drained.
func DrainWaived(machine metav1.Object) bool {
	_, waived := machine.GetAnnotations()[excludeDraining]
	return waived
}
