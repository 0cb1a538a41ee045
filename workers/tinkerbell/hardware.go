package tinkerbell

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// The marks of claimed Hardware.
const (
	ownerNameLabel      = "v1alpha1.tinkerbell.org/ownerName"
	ownerNamespaceLabel = "v1alpha1.tinkerbell.org/ownerNamespace"
)

// The provider's finalizer, before v0.7 and since.
const (
	oldFinalizer = "tinkerbellmachine.infrastructure.cluster.x-k8s.io"
	newFinalizer = "infrastructure.cluster.x-k8s.io/tinkerbellmachine"
)

var finalizers = []string{oldFinalizer, newFinalizer}

type hardware struct {
	Spec struct {
		BMCRef struct {
			Name string `json:"name"`
		} `json:"bmcRef"`
		Metadata struct {
			State    string `json:"state"`
			Instance struct {
				State string `json:"state"`
			} `json:"instance"`
		} `json:"metadata"`
		// Interfaces keep every field, because a merge patch replaces a list whole.
		Interfaces []map[string]json.RawMessage `json:"interfaces"`
	} `json:"spec"`
}

// free returns Hardware to the pool. The labels go last, because they are how
// an interrupted attempt finds it again; and each change fails if the Hardware
// has changed since they were read.
func (c *cleanup) free(ctx context.Context, server *backend.Object[hardware]) error {
	patch, err := unclaim(server, c.oldProvider())
	if err != nil {
		return err
	}
	for _, finalizer := range finalizers {
		if !slices.Contains(server.Finalizers, finalizer) {
			continue
		}
		last := server.DeletionTimestamp != nil && len(server.Finalizers) == 1
		if err := server.RemoveFinalizer(ctx, c.cluster, finalizer); err != nil || last {
			return err
		}
	}
	return server.Patch(ctx, c.cluster, patch)
}

// cleanHardware answers for Hardware that is itself being deleted. It carries
// the machine's finalizer so that it outlasts the machine.
func cleanHardware(ctx context.Context, req workers.Request) (workers.Result, error) {
	claimed := workers.Result{Remaining: []workers.Resource{resource(hardwareKind.Kind, req.Object.Namespace, req.Object.Name)}}
	if !slices.Contains(finalizers, req.Finalizer) {
		return workers.Result{}, backend.RefuseUnknown("tinkerbell", req)
	}
	server, err := backend.Decode[hardware](req.Body)
	if err != nil {
		return claimed, err
	}
	namespace, name := server.Labels[ownerNamespaceLabel], server.Labels[ownerNameLabel]
	if namespace == "" || name == "" {
		return backend.Cleaned("no machine claims this Hardware"), nil
	}
	owner, err := backend.Get[struct{}](ctx, req.Kubernetes, key(machineKind, namespace, name))
	switch {
	case errors.Is(err, related.ErrNotFound):
		return backend.Cleaned("power-off unverified: TinkerbellMachine %s/%s is gone", namespace, name), nil
	case errors.Is(err, related.ErrNoSuchKind):
		return claimed, backend.Refuse("this cluster does not define TinkerbellMachine, so %s/%s may be live in another; "+
			"check that it is gone, then strip the finalizer", namespace, name)
	case err != nil:
		return claimed, err
	case owner.DeletionTimestamp == nil:
		return claimed, backend.Refuse("%s still runs on this Hardware; delete its Machine, which powers the server off", owner)
	}
	return backend.Wait(claimed, "%s to free this Hardware", owner), nil
}
