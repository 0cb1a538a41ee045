package aws

import (
	"github.com/lastrites/lastrites/workers/aws/internal/cloud"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// The AWS Load Balancer Controller's tags start with one of these, by the kind of their object.
const (
	ingressPrefix = "ingress.k8s.aws"
	servicePrefix = "service.k8s.aws"
	albPrefix     = "gateway.k8s.aws.alb"
	nlbPrefix     = "gateway.k8s.aws.nlb"
)

var stackPrefixes = []string{ingressPrefix, servicePrefix, albPrefix, nlbPrefix}

const (
	clusterTagPrefix = "kubernetes.io/cluster/"
	legacyClusterTag = "KubernetesCluster"
	owned            = "owned"
)

// balancedForCluster reports whether the AWS Load Balancer Controller made a resource for the cluster.
func (c *config) balancedForCluster(tags cloud.Tags) bool {
	if name, tagged := tags["elbv2.k8s.aws/cluster"]; tagged {
		return name == c.Cluster
	}
	return tags[ingressPrefix+"/cluster"] == c.Cluster
}

// ownedByCluster reports whether a resource lives and dies with the cluster.
func (c *config) ownedByCluster(tags cloud.Tags) bool {
	if lifecycle, tagged := tags[clusterTagPrefix+c.Cluster]; tagged {
		return lifecycle == owned
	}
	return tags[legacyClusterTag] == c.Cluster
}

// usedByCluster holds for a resource that is shared with others too.
func (c *config) usedByCluster(tags cloud.Tags) bool {
	return tags.Has(clusterTagPrefix+c.Cluster) || tags[legacyClusterTag] == c.Cluster
}

// stacksOf lists a resource's stack tags as KEY=VALUE.
func stacksOf(tags cloud.Tags) (stacks []string) {
	for _, prefix := range stackPrefixes {
		if name, tagged := tags[prefix+"/stack"]; tagged {
			stacks = append(stacks, prefix+"/stack="+name)
		}
	}
	return stacks
}

// requireOneStack refuses what two stacks claim: any member of a group can add tags to the load balancer that they share.
func requireOneStack(name string, tags cloud.Tags) error {
	if stacks := stacksOf(tags); len(stacks) > 1 {
		return backend.Refuse("%s has the tags of two stacks, %s and %s, so nothing was deleted; remove the false one, and replay",
			name, stacks[0], stacks[1])
	}
	return nil
}
