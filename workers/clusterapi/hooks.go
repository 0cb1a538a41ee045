package clusterapi

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/capi"
)

const (
	preDrainHooks     = "pre-drain.delete.hook.machine." + capi.Group
	preTerminateHooks = "pre-terminate.delete.hook.machine." + capi.Group
	// controlPlaneHook keeps a Machine until its etcd member has been removed.
	controlPlaneHook = preTerminateHooks + "/kcp-cleanup"

	runtimeGroup = "runtime." + capi.Group
	okToDelete   = runtimeGroup + "/ok-to-delete"
)

// machineHook describes the first delete hook that still holds the Machine.
func (t *teardown) machineHook(ctx context.Context) (string, error) {
	for _, name := range slices.Sorted(maps.Keys(t.owner.Annotations)) {
		if !strings.HasPrefix(name, preDrainHooks) && !strings.HasPrefix(name, preTerminateHooks) {
			continue
		}
		if name == controlPlaneHook {
			gone, err := t.controlPlaneGone(ctx)
			if err != nil {
				return "", err
			}
			if gone {
				continue
			}
		}
		return fmt.Sprintf("the delete hook %s; if its controller is gone, remove that annotation from %s", name, t.owner), nil
	}
	return "", nil
}

// controlPlaneGone reports whether the Machine's control plane has ceased to
// exist, leaving no etcd to protect and nobody to lift its hook.
func (t *teardown) controlPlaneGone(ctx context.Context) (bool, error) {
	ref := metav1.GetControllerOf(t.owner)
	if ref == nil || ref.Kind != "KubeadmControlPlane" {
		return false, nil
	}
	key := related.Key{Group: controlPlaneGroup, Kind: ref.Kind, Namespace: t.owner.Namespace, Name: ref.Name}
	controlPlane, err := backend.Find[struct{}](ctx, t.kubernetes, key)
	return controlPlane == nil && err == nil, err
}

// liftControlPlaneHook does what a control plane does when all of it is going.
func (t *teardown) liftControlPlaneHook(ctx context.Context, machine child) error {
	if _, hooked := machine.Annotations[controlPlaneHook]; !hooked || t.owner.Kind != "KubeadmControlPlane" {
		return nil
	}
	_, err := t.kubernetes.Patch(ctx, machine.Raw, []byte(`{"metadata":{"annotations":{"`+controlPlaneHook+`":null}}}`))
	if err != nil && !errors.Is(err, related.ErrHeld) {
		return fmt.Errorf("remove the annotation %s from %s: %w", controlPlaneHook, machine, err)
	}
	return nil
}

type extensionConfig struct {
	Status struct {
		Handlers []struct {
			RequestHook struct {
				Hook string `json:"hook"`
			} `json:"requestHook"`
		} `json:"handlers"`
	} `json:"status"`
}

// clusterHook describes a runtime extension that must approve the deletion of
// a Cluster with a managed topology, and has not.
func (t *teardown) clusterHook(ctx context.Context) (string, error) {
	if _, approved := t.owner.Annotations[okToDelete]; approved || t.owner.Fields.Spec.Topology == nil {
		return "", nil
	}
	extensions, err := backend.List[extensionConfig](ctx, t.kubernetes, related.Key{Group: runtimeGroup, Kind: "ExtensionConfig"}, "")
	for _, extension := range extensions {
		for _, registered := range extension.Fields.Status.Handlers {
			if registered.RequestHook.Hook == "BeforeClusterDelete" {
				return fmt.Sprintf("the BeforeClusterDelete hook of %s; to go on without it, annotate %s with %s", extension, t.owner, okToDelete), nil
			}
		}
	}
	return "", err
}
