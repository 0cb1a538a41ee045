package awstest

import (
	"fmt"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
)

// ClusterName is the cluster that [Cloud.Config] is for.
const ClusterName = "prod"

// Tags of that cluster. A tag is written KEY=VALUE.
const (
	Balanced = "elbv2.k8s.aws/cluster=" + ClusterName
	Owned    = "kubernetes.io/cluster/" + ClusterName + "=owned"
)

// Cloud is one test's VPC. Its own methods go round the proxy.
type Cloud struct {
	*Proxy
	// URL is the proxy's.
	URL string
	VPC string

	t      testing.TB
	subnet string
}

// NewCloud starts moto if need be.
func NewCloud(t testing.TB) *Cloud {
	t.Helper()
	shared, err := sharedMoto()
	require.NoError(t, err)
	c := &Cloud{Proxy: &Proxy{moto: shared, pages: map[string][]byte{}}, t: t}
	c.VPC = c.create("vpcId", ec2, "CreateVpc", "CidrBlock=10.0.0.0/16")
	c.vpc = c.VPC
	c.subnet = c.create("subnetId", ec2, "CreateSubnet", "VpcId="+c.VPC, "CidrBlock=10.0.0.0/24", "AvailabilityZone="+Region+"a")
	server := httptest.NewServer(c.Proxy)
	t.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

// Config is the handler's, as YAML with one key a line.
func (c *Cloud) Config() string {
	return fmt.Sprintf("account: %q\nregion: %s\nvpc: %s\ncluster: %s\n", Account, Region, c.VPC, ClusterName)
}

// Reaching is a cluster whose commands have the proxy as their endpoint.
func (c *Cloud) Reaching(cluster *testenv.Cluster) *testenv.Cluster {
	reaching := *cluster
	reaching.Env = []string{"AWS_ENDPOINT_URL=" + c.URL}
	return &reaching
}

func (c *Cloud) call(version, action string, params ...string) string {
	c.t.Helper()
	reply, err := c.moto.call(version, action, params...)
	require.NoError(c.t, err)
	return reply
}

// create returns the text of one element of the reply.
func (c *Cloud) create(element, version, action string, params ...string) string {
	c.t.Helper()
	return textsOf(element, c.call(version, action, params...))[0]
}

func textsOf(element, reply string) (texts []string) {
	for _, found := range regexp.MustCompile("<"+element+">([^<]+)<").FindAllStringSubmatch(reply, -1) {
		texts = append(texts, found[1])
	}
	return texts
}

func tagged(prefix string, tags []string, params ...string) []string {
	for i, tag := range tags {
		key, value, _ := strings.Cut(tag, "=")
		params = append(params, fmt.Sprintf("%s.%d.Key=%s", prefix, i+1, key), fmt.Sprintf("%s.%d.Value=%s", prefix, i+1, value))
	}
	return params
}

// Tag sets tags on a resource, which is named by its ID or its ARN.
func (c *Cloud) Tag(id string, tags ...string) string {
	c.t.Helper()
	switch {
	case len(tags) == 0:
	case strings.HasPrefix(id, "arn:"):
		c.call(elb, "AddTags", tagged("Tags.member", tags, "ResourceArns.member.1="+id)...)
	default:
		c.call(ec2, "CreateTags", tagged("Tag", tags, "ResourceId.1="+id)...)
	}
	return id
}

// SecurityGroup returns its ID.
func (c *Cloud) SecurityGroup(name string, tags ...string) string {
	c.t.Helper()
	return c.Tag(c.create("groupId", ec2, "CreateSecurityGroup", "GroupName="+name, "GroupDescription=test", "VpcId="+c.VPC), tags...)
}

// Allow adds a rule whose source is a group or a range of addresses.
func (c *Cloud) Allow(group string, port int, source, description string) {
	c.t.Helper()
	list, field := "IpRanges", "CidrIp"
	if strings.HasPrefix(source, "sg-") {
		list, field = "Groups", "GroupId"
	}
	const rule = "IpPermissions.1."
	c.call(ec2, "AuthorizeSecurityGroupIngress", "GroupId="+group, rule+"IpProtocol=tcp",
		fmt.Sprint(rule, "FromPort=", port), fmt.Sprint(rule, "ToPort=", port),
		rule+list+".1."+field+"="+source, rule+list+".1.Description="+description)
}

// Ports lists those that a group's rules open.
func (c *Cloud) Ports(group string) []string {
	c.t.Helper()
	return textsOf("fromPort", c.call(ec2, "DescribeSecurityGroups", "GroupId.1="+group))
}

// LoadBalancer is "application" or "network". It returns the ARN and the host name. securityGroup may be empty.
func (c *Cloud) LoadBalancer(name, kind, securityGroup string, tags ...string) (arn, hostname string) {
	c.t.Helper()
	params := []string{"Name=" + name, "Type=" + kind, "Subnets.member.1=" + c.subnet, "SecurityGroups.member.1=" + securityGroup}
	reply := c.call(elb, "CreateLoadBalancer", tagged("Tags.member", tags, params...)...)
	return textsOf("LoadBalancerArn", reply)[0], textsOf("DNSName", reply)[0]
}

// Protect switches deletion protection on or off.
func (c *Cloud) Protect(arn string, on bool) {
	c.t.Helper()
	c.call(elb, "ModifyLoadBalancerAttributes", "LoadBalancerArn="+arn,
		"Attributes.member.1.Key=deletion_protection.enabled", fmt.Sprint("Attributes.member.1.Value=", on))
}

// ClassicLoadBalancer returns its name.
func (c *Cloud) ClassicLoadBalancer(name, securityGroup string, tags ...string) string {
	c.t.Helper()
	c.call(classic, "CreateLoadBalancer", tagged("Tags.member", tags, "LoadBalancerName="+name, "Subnets.member.1="+c.subnet,
		"SecurityGroups.member.1="+securityGroup, "Listeners.member.1.Protocol=TCP", "Listeners.member.1.LoadBalancerPort=80",
		"Listeners.member.1.InstancePort=30080")...)
	return name
}

// TargetGroup has targets of a type, "ip" or "alb". It returns the ARN.
func (c *Cloud) TargetGroup(targetType string, tags ...string) string {
	c.t.Helper()
	return c.create("TargetGroupArn", elb, "CreateTargetGroup", tagged("Tags.member", tags,
		"Name="+testenv.Unique("k8s"), "Protocol=TCP", "Port=80", "TargetType="+targetType, "VpcId="+c.VPC)...)
}

// Forward gives a load balancer a listener for a target group.
func (c *Cloud) Forward(balancer, protocol, group string) {
	c.t.Helper()
	c.call(elb, "CreateListener", "LoadBalancerArn="+balancer, "Protocol="+protocol, "Port=80",
		"DefaultActions.member.1.Type=forward", "DefaultActions.member.1.TargetGroupArn="+group)
}

// Register adds addresses to a target group, at port 80.
func (c *Cloud) Register(group string, addresses ...string) {
	c.t.Helper()
	for _, address := range addresses {
		c.call(elb, "RegisterTargets", "TargetGroupArn="+group, "Targets.member.1.Id="+address, "Targets.member.1.Port=80")
	}
}

// Targets lists a target group's addresses.
func (c *Cloud) Targets(group string) []string {
	c.t.Helper()
	return textsOf("Id", c.call(elb, "DescribeTargetHealth", "TargetGroupArn="+group))
}

// Instance returns the ID of one that runs.
func (c *Cloud) Instance(tags ...string) string {
	c.t.Helper()
	return c.Tag(c.create("instanceId", ec2, "RunInstances", "ImageId=ami-0123456789abcdef0", "MinCount=1", "MaxCount=1",
		"SubnetId="+c.subnet), tags...)
}

// ProviderID is how Kubernetes names an instance.
func ProviderID(instance string) string { return "aws:///" + Region + "a/" + instance }

// Stop stops an instance.
func (c *Cloud) Stop(instance string) {
	c.t.Helper()
	c.call(ec2, "StopInstances", "InstanceId.1="+instance)
}

// ProtectInstance switches termination protection on.
func (c *Cloud) ProtectInstance(instance string) {
	c.t.Helper()
	c.call(ec2, "ModifyInstanceAttribute", "InstanceId="+instance, "DisableApiTermination.Value=true")
}

// access is how one type of resource is read and removed.
type access struct{ marker, version, describe, describeBy, remove, removeBy string }

var accesses = []access{
	{":loadbalancer/", elb, "DescribeLoadBalancers", "LoadBalancerArns.member.1", "DeleteLoadBalancer", "LoadBalancerArn"},
	{":targetgroup/", elb, "DescribeTargetGroups", "TargetGroupArns.member.1", "DeleteTargetGroup", "TargetGroupArn"},
	{"sg-", ec2, "DescribeSecurityGroups", "GroupId.1", "DeleteSecurityGroup", "GroupId"},
	{"i-", ec2, "DescribeInstances", "InstanceId.1", "TerminateInstances", "InstanceId.1"},
	{"", classic, "DescribeLoadBalancers", "LoadBalancerNames.member.1", "DeleteLoadBalancer", "LoadBalancerName"},
}

func accessTo(id string) access {
	return accesses[slices.IndexFunc(accesses, func(a access) bool { return strings.Contains(id, a.marker) })]
}

// Existing is those of some resources that are still there. A terminated instance is not.
func (c *Cloud) Existing(ids ...string) []string {
	c.t.Helper()
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		a := accessTo(id)
		reply, err := c.moto.call(a.version, a.describe, a.describeBy+"="+id)
		if err != nil {
			require.ErrorContains(c.t, err, "NotFound")
		}
		return err != nil || strings.Contains(reply, "<name>terminated<")
	})
}

// Remove deletes resources in the order given.
func (c *Cloud) Remove(ids ...string) {
	c.t.Helper()
	for _, id := range ids {
		a := accessTo(id)
		c.call(a.version, a.remove, a.removeBy+"="+id)
	}
}
