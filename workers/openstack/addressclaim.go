package openstack

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/capi"
)

// A server with a floatingIPPoolRef leases its address through an
// IPAddressClaim. The address is the pool's to delete.
const (
	addressClaimGroup     = "ipam." + capi.Group
	addressClaimKind      = "IPAddressClaim"
	addressClaimFinalizer = "openstackmachine." + capi.InfrastructureGroup + "/ip-claim"
)

// releaseAddressClaim lets the claim go, now that its server has.
func (c *cleanup) releaseAddressClaim(ctx context.Context) error {
	if c.object.Fields.Spec.FloatingIPPoolRef == nil {
		return nil
	}
	key := related.Key{Group: addressClaimGroup, Kind: addressClaimKind, Namespace: c.object.Namespace, Name: c.object.Name + "-floating-ip-address"}
	claim, err := backend.Get[struct{}](ctx, c.kubernetes, key)
	if backend.Absent(err) {
		return nil
	}
	if err != nil || !capi.Owns(c.object, claim) || !slices.Contains(claim.Finalizers, addressClaimFinalizer) {
		return err
	}
	if _, err := c.kubernetes.RemoveFinalizer(ctx, claim.Raw, addressClaimFinalizer); err != nil {
		return fmt.Errorf("release %s: %w", claim, err)
	}
	return nil
}

// awaitAddressClaimOwner is the cleanup for a claim that is being deleted
// itself: its address must not return to the pool while a server may use it.
func awaitAddressClaimOwner(ctx context.Context, req workers.Request) (workers.Result, error) {
	claim, err := backend.Decode[struct{}](req.Body)
	if err != nil {
		return workers.Result{}, err
	}
	index := slices.IndexFunc(claim.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.Kind == serverKind || ref.Kind == machineKind })
	if claim.Kind != addressClaimKind || claim.GroupVersionKind().Group != addressClaimGroup || index < 0 {
		return workers.Result{}, backend.Refuse("%s is not the address claim of an OpenStack server, so what %s guards is unknown", claim, req.Finalizer)
	}

	ref := claim.OwnerReferences[index]
	owner, err := backend.Get[struct{}](ctx, req.Kubernetes, providerKey(ref.Kind, claim.Namespace, ref.Name))
	switch {
	case backend.Absent(err), err == nil && owner.UID != ref.UID:
		return workers.Result{Outcome: workers.Cleaned, Message: fmt.Sprintf("its %s is gone; the address is its pool's to delete", ref.Kind)}, nil
	case err != nil:
		return workers.Result{}, err
	}
	return capi.Wait(workers.Result{}, "%s, which uses the address", owner), nil
}
