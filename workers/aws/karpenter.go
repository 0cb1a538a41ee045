package aws

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/workers/aws/internal/cloud"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/capi"
)

const (
	nodePoolTag  = "karpenter.sh/nodepool"
	nodeClaimTag = "karpenter.sh/nodeclaim"
)

type nodeClaim = backend.Object[nodeClaimFields]

type nodeClaimFields struct {
	Status struct {
		ProviderID string `json:"providerID"`
	} `json:"status"`
}

// surveyNodeClaim takes the claim's Nodes along. Karpenter deletes them first, and has their finalizer do the rest.
func (a *attempt) surveyNodeClaim(ctx context.Context) error {
	claim, err := backend.Decode[nodeClaimFields](a.request.Body)
	if err != nil {
		return err
	}
	if claim.Fields.Status.ProviderID == "" {
		a.note("it has no provider ID, and without one Karpenter terminates nothing")
		return nil
	}
	nodes, err := a.surveyLaunched(ctx, claim.Fields.Status.ProviderID, claim)
	if err != nil {
		return err
	}
	for _, n := range nodes {
		if !goesWith(claim, n) || n.DeletionTimestamp != nil {
			continue
		}
		a.doom(capi.Resource(n), func(ctx context.Context) error {
			if err := n.RemoveFinalizer(ctx, a.kubernetes, karpenterFinalizer); err != nil {
				return err
			}
			return n.Delete(ctx, a.kubernetes)
		})
	}
	return nil
}

// goesWith spares another claim's Node, since an instance that AWS does not know has no tags to say whose it is.
func goesWith(claim *nodeClaim, n *node) bool {
	if backend.Owns(claim, n) {
		return true
	}
	claimed := slices.ContainsFunc(n.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == nodeClaimKind.Kind })
	return !claimed && n.Fields.Spec.ProviderID == claim.Fields.Status.ProviderID && slices.Contains(n.Finalizers, karpenterFinalizer)
}

func (a *attempt) surveyNode(ctx context.Context) error {
	n, err := backend.Decode[nodeFields](a.request.Body)
	if err != nil {
		return err
	}
	_, err = a.surveyLaunched(ctx, n.Fields.Spec.ProviderID, nil)
	return err
}

// surveyLaunched returns the Nodes on an instance. claim is nil for the task of a Node.
func (a *attempt) surveyLaunched(ctx context.Context, providerID string, claim *nodeClaim) ([]*node, error) {
	id, instance, err := a.lookUpInstance(ctx, providerID)
	if err != nil {
		return nil, err
	}
	nodes, err := a.nodesOn(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case instance == nil:
		a.note("AWS has no instance %s", id)
		return nodes, a.trustUnknown(nodes)
	case instance.Terminated():
		a.note("instance %s is terminated", id)
		return nodes, nil
	case instance.ShuttingDown():
		a.doomInstance(instance)
		return nodes, nil
	}
	if err := a.requireClaimed(ctx, instance, claim); err != nil {
		return nil, err
	}
	a.drain = &drain{kubernetes: a.kubernetes, nodes: nodes, manner: karpenterDrain}
	a.doomInstance(instance)
	return nodes, checkHolds(ctx, a.kubernetes, nodes)
}

// trustUnknown waits while a kubelet reports, since its instance then runs somewhere.
func (a *attempt) trustUnknown(nodes []*node) error {
	if i := slices.IndexFunc(nodes, isReady); i >= 0 {
		return waitFor("%s to stop being ready, since %s has no such instance", nodes[i], a.config.location())
	}
	object, err := backend.Decode[struct{}](a.request.Body)
	if err != nil {
		return err
	}
	return trustAbsence(object.CreationTimestamp)
}

// requireClaimed takes Karpenter's tags, and a NodeClaim that is being deleted. A kubelet can write any provider ID on its Node.
func (a *attempt) requireClaimed(ctx context.Context, instance *cloud.Instance, claim *nodeClaim) error {
	switch {
	case instance.VPC != a.config.VPC:
		return a.refuseInstance(instance, "a place in "+a.config.VPC)
	case instance.Tags[clusterTagPrefix+a.config.Cluster] != owned:
		return a.refuseInstance(instance, "the tag "+clusterTagPrefix+a.config.Cluster+"="+owned)
	case !instance.Tags.Has(nodePoolTag):
		return a.refuseInstance(instance, "the tag "+nodePoolTag)
	}
	all, err := backend.List[nodeClaimFields](ctx, a.kubernetes, key(nodeClaimKind, "", ""), "")
	if err != nil {
		return err
	}
	claims := where(all, func(other *nodeClaim) bool { return names(other.Fields.Status.ProviderID, instance.ID) })
	if live := where(claims, func(other *nodeClaim) bool { return other.DeletionTimestamp == nil }); len(live) > 0 {
		return backend.Refuse("instance %s was left running, since %s is not being deleted; if it should go, delete that too, and replay",
			instance.ID, backend.Some(live))
	}

	entitled := claims
	if claim != nil {
		entitled = []*nodeClaim{claim}
	}
	if len(entitled) == 0 {
		return a.refuseInstance(instance, "a NodeClaim")
	}
	// The tag comes only once the Node has registered.
	name, tagged := instance.Tags[nodeClaimTag]
	if tagged && !slices.ContainsFunc(entitled, func(c *nodeClaim) bool { return c.Name == name }) {
		return a.refuseInstance(instance, "the tag "+nodeClaimTag+"="+entitled[0].Name)
	}
	return checkHolds(ctx, a.kubernetes, claims)
}
