package cloud

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
)

const (
	elbPageSize = "400"
	arnsPerCall = 20
)

// LoadBalancer is of any type. A classic one has no ARN.
type LoadBalancer struct {
	ARN            string   `xml:"LoadBalancerArn"`
	Name           string   `xml:"LoadBalancerName"`
	Hostname       string   `xml:"DNSName"`
	VPC            string   `xml:"VpcId"`
	Type           string   `xml:"Type"`
	SecurityGroups []string `xml:"SecurityGroups>member"`
	Tags           Tags     `xml:"-"`
}

// TargetGroup belongs to no load balancer, and outlives those that use it.
type TargetGroup struct {
	ARN           string   `xml:"TargetGroupArn"`
	Name          string   `xml:"TargetGroupName"`
	VPC           string   `xml:"VpcId"`
	TargetType    string   `xml:"TargetType"`
	LoadBalancers []string `xml:"LoadBalancerArns>member"`
	Tags          Tags     `xml:"-"`
}

// Target is one registration in a target group.
type Target struct {
	ID    string `xml:"Target>Id"`
	Port  string `xml:"Target>Port"`
	Zone  string `xml:"Target>AvailabilityZone"`
	State string `xml:"TargetHealth>State"`
	// QUICServer is part of what names a target, in a group of that protocol.
	QUICServer string `xml:"Target>QuicServerId"`
}

func (t Target) String() string { return net.JoinHostPort(t.ID, t.Port) }

type loadBalancerPage struct {
	Items []*LoadBalancer `xml:"DescribeLoadBalancersResult>LoadBalancers>member"`
	Next  string          `xml:"DescribeLoadBalancersResult>NextMarker"`
}

func (p loadBalancerPage) Content() ([]*LoadBalancer, string) { return p.Items, p.Next }

type targetGroupPage struct {
	Items []*TargetGroup `xml:"DescribeTargetGroupsResult>TargetGroups>member"`
	Next  string         `xml:"DescribeTargetGroupsResult>NextMarker"`
}

func (p targetGroupPage) Content() ([]*TargetGroup, string) { return p.Items, p.Next }

type tagsReply struct {
	Resources []struct {
		ARN  string `xml:"ResourceArn"`
		Tags Tags   `xml:"Tags"`
	} `xml:"DescribeTagsResult>TagDescriptions>member"`
}

// readTags fills in the tags of each ARN. An ARN that has vanished can fail its whole call, which is then made for each alone.
func (c *Client) readTags(ctx context.Context, into map[string]*Tags, arns []string) error {
	params := url.Values{}
	for i, arn := range arns {
		params.Set(fmt.Sprintf("ResourceArns.member.%d", i+1), arn)
	}
	var reply tagsReply
	err := c.call(ctx, elbAPI, "DescribeTags", params, &reply)
	if notFound(err) && len(arns) > 1 {
		for one := range slices.Chunk(arns, 1) {
			if err := c.readTags(ctx, into, one); err != nil {
				return err
			}
		}
		return nil
	}
	for _, resource := range reply.Resources {
		if tags := into[resource.ARN]; tags != nil {
			*tags = resource.Tags
		}
	}
	return ignoreNotFound(err)
}

// TargetGroup finds one by its ARN, or else by its name. It is nil if there is none.
func (c *Client) TargetGroup(ctx context.Context, arn, name string) (*TargetGroup, error) {
	params := url.Values{"TargetGroupArns.member.1": {arn}}
	if arn == "" {
		params = url.Values{"Names.member.1": {name}}
	}
	groups, err := list[targetGroupPage](ctx, c, elbAPI, "DescribeTargetGroups", params)
	i := slices.IndexFunc(groups, func(group *TargetGroup) bool { return group.ARN == arn || arn == "" && group.Name == name })
	if i < 0 {
		return nil, ignoreNotFound(err)
	}
	group := groups[i]
	return group, c.readTags(ctx, map[string]*Tags{group.ARN: &group.Tags}, []string{group.ARN})
}

// ClassicLoadBalancer is nil if there is none of that name.
func (c *Client) ClassicLoadBalancer(ctx context.Context, name string) (*LoadBalancer, error) {
	params := url.Values{"LoadBalancerNames.member.1": {name}}
	var described struct {
		Items []struct {
			LoadBalancer
			VPC string `xml:"VPCId"`
		} `xml:"DescribeLoadBalancersResult>LoadBalancerDescriptions>member"`
	}
	if err := c.call(ctx, classicAPI, "DescribeLoadBalancers", params, &described); err != nil || len(described.Items) == 0 {
		return nil, ignoreNotFound(err)
	}
	var tagged tagsReply
	if err := c.call(ctx, classicAPI, "DescribeTags", params, &tagged); err != nil {
		return nil, ignoreNotFound(err)
	}
	balancer := described.Items[0].LoadBalancer
	balancer.VPC = described.Items[0].VPC
	for _, resource := range tagged.Resources {
		balancer.Tags = resource.Tags
	}
	return &balancer, nil
}

// Protected reports whether a load balancer has deletion protection.
func (c *Client) Protected(ctx context.Context, balancer *LoadBalancer) (bool, error) {
	if balancer.ARN == "" {
		return false, nil
	}
	var reply struct {
		Attributes Tags `xml:"DescribeLoadBalancerAttributesResult>Attributes"`
	}
	err := c.call(ctx, elbAPI, "DescribeLoadBalancerAttributes", url.Values{"LoadBalancerArn": {balancer.ARN}}, &reply)
	return reply.Attributes[DeletionProtection] == "true", ignoreNotFound(err)
}

// DeletionProtection is the key of that attribute.
const DeletionProtection = "deletion_protection.enabled"

// DeleteLoadBalancer takes its listeners and rules along.
func (c *Client) DeleteLoadBalancer(ctx context.Context, balancer *LoadBalancer) error {
	if balancer.ARN == "" {
		return ignoreNotFound(c.call(ctx, classicAPI, "DeleteLoadBalancer", url.Values{"LoadBalancerName": {balancer.Name}}, nil))
	}
	return ignoreNotFound(c.call(ctx, elbAPI, "DeleteLoadBalancer", url.Values{"LoadBalancerArn": {balancer.ARN}}, nil))
}

// DeleteTargetGroup takes its registrations along.
func (c *Client) DeleteTargetGroup(ctx context.Context, arn string) error {
	return ignoreNotFound(c.call(ctx, elbAPI, "DeleteTargetGroup", url.Values{"TargetGroupArn": {arn}}, nil))
}

// Targets leaves out those that were deregistered, and only finish their connections.
func (c *Client) Targets(ctx context.Context, arn string) ([]Target, error) {
	var reply struct {
		Targets []Target `xml:"DescribeTargetHealthResult>TargetHealthDescriptions>member"`
	}
	err := c.call(ctx, elbAPI, "DescribeTargetHealth", url.Values{"TargetGroupArn": {arn}}, &reply)
	draining := func(target Target) bool { return target.State == "draining" || target.State == "unhealthy.draining" }
	return slices.DeleteFunc(reply.Targets, draining), ignoreNotFound(err)
}

// Deregister takes one target out of a group.
func (c *Client) Deregister(ctx context.Context, arn string, target Target) error {
	params := url.Values{"TargetGroupArn": {arn}}
	setGiven(params, "Targets.member.1.", map[string]string{
		"Id": target.ID, "Port": target.Port, "AvailabilityZone": target.Zone, "QuicServerId": target.QUICServer,
	})
	err := c.call(ctx, elbAPI, "DeregisterTargets", params, nil)
	if hasCode(err, "InvalidTarget") {
		return nil
	}
	return ignoreNotFound(err)
}

// setGiven leaves out the fields that are empty.
func setGiven(params url.Values, prefix string, fields map[string]string) {
	for name, value := range fields {
		if value != "" {
			params.Set(prefix+name, value)
		}
	}
}
