package cloud

import (
	"context"
	"fmt"
	"net/url"
	"slices"
)

const ec2PageSize = "1000"

// Instance may have lost its VPC and its tags once it is on its way out.
type Instance struct {
	ID    string `xml:"instanceId"`
	State string `xml:"instanceState>name"`
	VPC   string `xml:"vpcId"`
	Tags  Tags   `xml:"tagSet"`
}

// Terminated reports whether the instance is gone, though AWS shows it for about an hour more.
func (i *Instance) Terminated() bool { return i.State == "terminated" }

// ShuttingDown reports whether it is being terminated.
func (i *Instance) ShuttingDown() bool { return i.State == "shutting-down" }

// SecurityGroup has only its inbound rules.
type SecurityGroup struct {
	ID    string `xml:"groupId"`
	Name  string `xml:"groupName"`
	Tags  Tags   `xml:"tagSet"`
	Rules Rules  `xml:"ipPermissions"`
}

type instancePage struct {
	Items []*Instance `xml:"reservationSet>item>instancesSet>item"`
	Next  string      `xml:"nextToken"`
}

func (p instancePage) Content() ([]*Instance, string) { return p.Items, p.Next }

type securityGroupPage struct {
	Items []*SecurityGroup `xml:"securityGroupInfo>item"`
	Next  string           `xml:"nextToken"`
}

func (p securityGroupPage) Content() ([]*SecurityGroup, string) { return p.Items, p.Next }

func filtered(name, value string) url.Values {
	return url.Values{"Filter.1.Name": {name}, "Filter.1.Value.1": {value}, "MaxResults": {ec2PageSize}}
}

// HasVPC reports whether the account has a VPC in the region.
func (c *Client) HasVPC(ctx context.Context, id string) (bool, error) {
	var reply struct {
		IDs []string `xml:"vpcSet>item>vpcId"`
	}
	err := c.call(ctx, ec2API, "DescribeVpcs", url.Values{"VpcId.1": {id}}, &reply)
	return slices.Contains(reply.IDs, id), ignoreNotFound(err)
}

// Instance is nil if AWS knows of none with that ID.
func (c *Client) Instance(ctx context.Context, id string) (*Instance, error) {
	instances, err := list[instancePage](ctx, c, ec2API, "DescribeInstances", url.Values{"InstanceId.1": {id}})
	if i := slices.IndexFunc(instances, func(instance *Instance) bool { return instance.ID == id }); i >= 0 {
		return instances[i], nil
	}
	return nil, ignoreNotFound(err)
}

// InstancesTagged compares the value exactly, where the API's filter would take * and ? for wildcards.
func (c *Client) InstancesTagged(ctx context.Context, key, value string) ([]*Instance, error) {
	instances, err := list[instancePage](ctx, c, ec2API, "DescribeInstances", filtered("tag:"+key, value))
	return slices.DeleteFunc(instances, func(instance *Instance) bool { return instance.Tags[key] != value }), err
}

// Terminate does not wait.
func (c *Client) Terminate(ctx context.Context, id string) error {
	return ignoreNotFound(c.call(ctx, ec2API, "TerminateInstances", url.Values{"InstanceId.1": {id}}, nil))
}

// DeleteSecurityGroup fails while an interface, or another group's rule, uses it.
func (c *Client) DeleteSecurityGroup(ctx context.Context, id string) error {
	return ignoreNotFound(c.call(ctx, ec2API, "DeleteSecurityGroup", url.Values{"GroupId": {id}}, nil))
}

// Revoke takes inbound rules off a group.
func (c *Client) Revoke(ctx context.Context, id string, rules Rules) error {
	params := url.Values{"GroupId": {id}}
	for i, rule := range rules {
		prefix := fmt.Sprintf("IpPermissions.%d.", i+1)
		setGiven(params, prefix, map[string]string{"IpProtocol": rule.Protocol, "FromPort": rule.FromPort, "ToPort": rule.ToPort})
		setGiven(params, prefix+rule.list()+".1.", map[string]string{
			"GroupId": rule.Group, "CidrIp": rule.IPv4, "CidrIpv6": rule.IPv6, "Description": rule.Description,
		})
	}
	return ignoreNotFound(c.call(ctx, ec2API, "RevokeSecurityGroupIngress", params, nil))
}
