package openstack

import (
	"context"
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
	name := c.object.Name + "-floating-ip-address"
	key := related.Key{Group: addressClaimGroup, Kind: addressClaimKind, Namespace: c.object.Namespace, Name: name}
	claim, err := backend.Find[struct{}](ctx, c.kubernetes, key)
	if claim == nil || !backend.Owns(c.object, claim) || !slices.Contains(claim.Finalizers, addressClaimFinalizer) {
		return err
	}
	return claim.RemoveFinalizer(ctx, c.kubernetes, addressClaimFinalizer)
}

// awaitAddressClaimOwner is the cleanup for a claim that is being deleted
// itself: its address must not return to the pool while a server may use it.
func awaitAddressClaimOwner(ctx context.Context, req workers.Request) (workers.Result, error) {
	claim, err := backend.Decode[struct{}](req.Body)
	if err != nil {
		return workers.Result{}, err
	}
	index := slices.IndexFunc(claim.OwnerReferences, func(ref metav1.OwnerReference) bool {
		return ref.Kind == serverKind || ref.Kind == machineKind
	})
	if claim.Kind != addressClaimKind || claim.GroupVersionKind().Group != addressClaimGroup || index < 0 {
		return workers.Result{}, backend.Refuse("%s is not the address claim of an OpenStack server, so what %s guards is unknown",
			claim, req.Finalizer)
	}

	ref := claim.OwnerReferences[index]
	owner, err := backend.Find[struct{}](ctx, req.Kubernetes, providerKey(ref.Kind, claim.Namespace, ref.Name))
	if err != nil {
		return workers.Result{}, err
	}
	if owner == nil || owner.UID != ref.UID {
		return backend.Cleaned("its %s is gone; the address is its pool's to delete", ref.Kind), nil
	}
	return backend.Wait(workers.Result{}, "%s, which uses the address", owner), nil
}
