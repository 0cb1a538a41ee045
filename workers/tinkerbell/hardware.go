package tinkerbell

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// The marks of claimed Hardware.
const (
	ownerNameLabel        = "v1alpha1.tinkerbell.org/ownerName"
	ownerNamespaceLabel   = "v1alpha1.tinkerbell.org/ownerNamespace"
	provisionedAnnotation = "v1alpha1.tinkerbell.org/provisioned"
)

// The provider's finalizer, before v0.7 and since.
const (
	oldFinalizer = "tinkerbellmachine.infrastructure.cluster.x-k8s.io"
	newFinalizer = "infrastructure.cluster.x-k8s.io/tinkerbellmachine"
)

var finalizers = []string{oldFinalizer, newFinalizer}

type hardware struct {
	Spec hardwareSpec `json:"spec"`
}

// hardwareSpec is also a merge patch, which leaves alone what it does not set.
type hardwareSpec struct {
	BMCRef   corev1.LocalObjectReference `json:"bmcRef,omitzero"`
	Metadata struct {
		State    *string `json:"state,omitempty"`
		Instance struct {
			State *string `json:"state,omitempty"`
		} `json:"instance,omitzero"`
	} `json:"metadata,omitzero"`
	// Interfaces keep every field, because a merge patch replaces a list whole.
	Interfaces []map[string]json.RawMessage `json:"interfaces,omitempty"`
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

// hardwarePatch is a merge patch, in which a nil value removes its key.
type hardwarePatch struct {
	Metadata struct {
		Labels      map[string]*string `json:"labels"`
		Annotations map[string]*string `json:"annotations"`
	} `json:"metadata"`
	Spec hardwareSpec `json:"spec,omitzero"`
}

// unclaim removes the owner's labels and whatever says "provisioned". If that
// stayed, the next machine would be Ready on the old disk. The mark is the two
// states up to provider v0.5.2, netboot in v0.5.3, and the annotation since.
func unclaim(server *backend.Object[hardware], oldProvider bool) (hardwarePatch, error) {
	var patch hardwarePatch
	patch.Metadata.Labels = map[string]*string{ownerNameLabel: nil, ownerNamespaceLabel: nil}
	patch.Metadata.Annotations = map[string]*string{provisionedAnnotation: nil}

	spec := server.Fields.Spec
	if ptr.Deref(spec.Metadata.State, "") == "in_use" {
		patch.Spec.Metadata.State = new("")
	}
	if ptr.Deref(spec.Metadata.Instance.State, "") == "provisioned" {
		patch.Spec.Metadata.Instance.State = new("")
	}
	// Later providers leave netboot to the Workflow, or to an administrator.
	if _, later := server.Annotations[provisionedAnnotation]; later || !oldProvider {
		return patch, nil
	}
	var err error
	patch.Spec.Interfaces, err = allowNetboot(spec.Interfaces)
	if err != nil {
		return patch, backend.Refuse("read spec.interfaces of %s: %w", server, err)
	}
	return patch, nil
}

// allowNetboot returns the interfaces with netboot turned on. It returns nil if
// one has it on already, since the Hardware is then not marked.
func allowNetboot(interfaces []map[string]json.RawMessage) ([]map[string]json.RawMessage, error) {
	var allowed []map[string]json.RawMessage
	for _, device := range interfaces {
		device = maps.Clone(device)
		allowed = append(allowed, device)
		if device["netboot"] == nil {
			continue
		}
		var netboot map[string]json.RawMessage
		err := json.Unmarshal(device["netboot"], &netboot)
		if err != nil || string(netboot["allowPXE"]) == "true" {
			return nil, err
		}
		if netboot == nil {
			continue
		}
		netboot["allowPXE"] = json.RawMessage("true")
		device["netboot"], err = json.Marshal(netboot)
		if err != nil {
			return nil, err
		}
	}
	return allowed, nil
}
