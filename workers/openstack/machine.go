package openstack

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/capi"
)

func (c *cleanup) prepareMachine(ctx context.Context) (err error) {
	if err := c.prepareServer(ctx); err != nil {
		return err
	}
	c.cluster, err = c.findCluster(ctx)
	if c.cluster != nil && c.identity.Name == "" {
		c.identity = c.cluster.Fields.Spec.IdentityRef
	}
	return err
}

type clusterReference struct {
	Spec struct {
		InfrastructureRef corev1.LocalObjectReference `json:"infrastructureRef"`
	} `json:"spec"`
}

// findCluster returns the machine's OpenStackCluster, or nil. It does without
// the Cluster, which someone may have forced away.
func (c *cleanup) findCluster(ctx context.Context) (*object, error) {
	name := capi.ClusterName(c.object)
	if name == "" {
		return nil, nil
	}
	candidates, err := backend.List[fields](ctx, c.kubernetes, providerKey(clusterKind, c.object.Namespace, ""), "")
	if err != nil || len(candidates) == 0 {
		return nil, err
	}
	owner, err := backend.Find[clusterReference](ctx, c.kubernetes, capi.Key("Cluster", c.object.Namespace, name))
	if err != nil {
		return nil, err
	}
	c.clusterGoing = owner != nil && owner.DeletionTimestamp != nil
	candidates = slices.DeleteFunc(candidates, func(candidate *object) bool {
		if owner != nil {
			return candidate.Name != owner.Fields.Spec.InfrastructureRef.Name
		}
		return clusterName(candidate) != name
	})
	if len(candidates) != 1 {
		return nil, nil
	}
	return candidates[0], nil
}

func (c *cleanup) machineDependents(ctx context.Context) error {
	return c.findChild(ctx, c.object.Name)
}

// findChild looks for the OpenStackServer that the provider made for the object.
func (c *cleanup) findChild(ctx context.Context, name string) error {
	child, err := backend.Find[fields](ctx, c.kubernetes, providerKey(serverKind, c.object.Namespace, name))
	if child != nil && child.DeletionTimestamp == nil && !backend.Owns(c.object, child) {
		return capi.NotOwned(c.object, child)
	}
	c.child = child
	return err
}

// surveyMachine looks for the server too. Before v0.11 the provider made no
// OpenStackServer, and one that is gone may have been forced away.
func (c *cleanup) surveyMachine(ctx context.Context) error {
	return backend.InOrder(ctx, c.surveyMembers, c.surveyServer)
}

// surveyMembers finds a control plane machine in the API server's load balancer.
func (c *cleanup) surveyMembers(ctx context.Context) error {
	if !c.behindLoadBalancer() {
		return nil
	}
	if err := c.connect(ctx); err != nil {
		return err
	}
	balancer, err := c.identifyLoadBalancer(ctx)
	if balancer.gone() || balancer.busy() {
		return err
	}
	if err := c.refuseForeign(ctx, balancer); err != nil {
		return err
	}
	name := regexp.MustCompile("^" + regexp.QuoteMeta(balancer.Name) + `-\d+-` + regexp.QuoteMeta(c.object.Name) + "$")
	for _, pool := range balancer.Pools {
		members, err := c.cloud.list(ctx, membersOf(url.PathEscape(pool.ID)), url.Values{}, func(member *item) bool {
			return name.MatchString(member.Name)
		})
		if err != nil {
			return err
		}
		for _, member := range members {
			c.placeMember(member, balancer)
		}
	}
	return nil
}

// placeMember allows for a load balancer in ERROR, of which Octavia changes
// nothing, however long one waits. It can still be deleted whole.
func (c *cleanup) placeMember(member, balancer *item) {
	switch {
	case balancer.ProvisioningStatus != "ERROR":
		c.doom(member)
	case c.clusterGoing || c.cluster.DeletionTimestamp != nil:
		c.note("%s goes with %s, which is in ERROR and is for %s to delete", member, balancer, c.cluster)
	default:
		c.strand(member, fmt.Sprintf("%s is in ERROR, so Octavia will not change it; have it failed over, then replay", balancer))
	}
}

func (c *cleanup) behindLoadBalancer() bool {
	return c.object.Kind == machineKind && capi.IsControlPlane(c.object) && c.cluster != nil && c.cluster.Fields.hasLoadBalancer()
}
