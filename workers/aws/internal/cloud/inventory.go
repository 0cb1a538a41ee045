package cloud

import (
	"context"
	"maps"
	"net/url"
	"slices"
)

// Inventory is what load balancing has in a region. No list of it can be filtered by tag.
type Inventory struct {
	// LoadBalancers lacks the classic ones. Only those in the VPC have their tags.
	LoadBalancers []*LoadBalancer
	// TargetGroups and SecurityGroups are those in the VPC.
	TargetGroups   []*TargetGroup
	SecurityGroups []*SecurityGroup
}

// Tags has those of each resource.
func (i *Inventory) Tags() (all []Tags) {
	for _, balancer := range i.LoadBalancers {
		all = append(all, balancer.Tags)
	}
	for _, group := range i.TargetGroups {
		all = append(all, group.Tags)
	}
	for _, group := range i.SecurityGroups {
		all = append(all, group.Tags)
	}
	return all
}

// Inventory lists everything, or fails.
func (c *Client) Inventory(ctx context.Context, vpc string) (*Inventory, error) {
	balancers, err := list[loadBalancerPage](ctx, c, elbAPI, "DescribeLoadBalancers", url.Values{"PageSize": {elbPageSize}})
	if err != nil {
		return nil, err
	}
	targetGroups, err := list[targetGroupPage](ctx, c, elbAPI, "DescribeTargetGroups", url.Values{"PageSize": {elbPageSize}})
	if err != nil {
		return nil, err
	}
	securityGroups, err := list[securityGroupPage](ctx, c, ec2API, "DescribeSecurityGroups", filtered("vpc-id", vpc))
	if err != nil {
		return nil, err
	}
	// A group of Lambda functions is in no VPC, and no controller makes one.
	targetGroups = slices.DeleteFunc(targetGroups, func(group *TargetGroup) bool { return group.VPC != vpc })

	tags := map[string]*Tags{}
	for _, balancer := range balancers {
		if balancer.VPC == vpc {
			tags[balancer.ARN] = &balancer.Tags
		}
	}
	for _, group := range targetGroups {
		tags[group.ARN] = &group.Tags
	}
	for arns := range slices.Chunk(slices.Sorted(maps.Keys(tags)), arnsPerCall) {
		if err := c.readTags(ctx, tags, arns); err != nil {
			return nil, err
		}
	}
	return &Inventory{LoadBalancers: balancers, TargetGroups: targetGroups, SecurityGroups: securityGroups}, nil
}
