package aws_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/testenv/awstest"
)

func TestABindingEmptiesItsTargetGroupAndKeepsIt(t *testing.T) {
	s := newSite(t)
	group := s.TargetGroup("ip", awstest.Balanced, "service.k8s.aws/stack="+s.Namespace+"/web")
	s.Register(group, "10.0.0.1", "10.0.0.2")
	request := s.delete(s.Binding("web", group, "", ""))

	sharer := s.Binding("canary", group, "", "")
	s.refused(request, idOf(sharer))
	s.Kube.Delete(t, sharer)

	assert.ElementsMatch(t, []string{"10.0.0.1:80", "10.0.0.2:80"}, s.plan(request))
	s.cleaned(request)
	assert.Empty(t, s.Targets(group))
	s.kept(group)

	s.Fail(awstest.Fault{Action: "DescribeTargetHealth", Code: "InvalidTarget", Times: 1})
	_, err := s.handler.Clean(t.Context(), request)
	assert.ErrorContains(t, err, "InvalidTarget")

	s.Remove(group)
	assert.Contains(t, s.cleaned(request).Message, "does not exist")
}

func TestABindingToAnothersTargetGroupIsRefused(t *testing.T) {
	s := newSite(t)
	ofNeighbour := s.TargetGroup("ip", awstest.Balanced, "service.k8s.aws/stack="+s.Namespace+"-2/web",
		"service.k8s.aws/resource="+s.Namespace+"/web:80")
	ofOtherCluster := s.TargetGroup("ip", "elbv2.k8s.aws/cluster=staging", "service.k8s.aws/stack="+s.Namespace+"/web")
	byHand := s.TargetGroup("ip")
	for name, group := range map[string]string{"neighbour": ofNeighbour, "staging": ofOtherCluster} {
		s.Register(group, "10.0.0.1")
		s.refused(s.delete(s.Binding(name, group, "", "")), "do not make it one of namespace")
	}
	abroad := strings.Replace(byHand, awstest.Account, "999999999999", 1)
	s.refused(s.delete(s.Binding("abroad", abroad, "", "iamRoleArnToAssume: 'arn:aws:iam::999999999999:role/admin'")), "not in the config's")
	assert.NotContains(t, s.Calls(), "AssumeRole")

	s.Register(byHand, "10.0.0.1")
	request := s.delete(s.Binding("by-hand", byHand, "", ""))
	s.refused(with(request, "targetGroups", `{"`+byHand+`":["elsewhere"]}`), "targetGroups")
	s.cleaned(with(request, "targetGroups", `{"`+byHand+`":["`+s.Namespace+`"]}`))
	assert.Empty(t, s.Targets(byHand))
}

func TestABindingThatClustersShareTakesOnlyItsOwnTargets(t *testing.T) {
	s := newSite(t)
	group := s.TargetGroup("ip", awstest.Balanced, "ingress.k8s.aws/stack=shop", "ingress.k8s.aws/resource="+s.Namespace+"/web-web:80")
	s.Register(group, "10.0.0.1", "10.0.0.2")
	tracker := s.Add("v1", "ConfigMap", "aws-lbc-targets-web", "", "data: {targets: '10.0.0.1:80,10.0.0.9:80'}")

	s.cleaned(s.delete(s.Binding("web", group, "", "multiClusterTargetGroup: true")))
	assert.Equal(t, []string{"10.0.0.2"}, s.Targets(group))
	s.Kube.AwaitGone(t, tracker)
}

func TestASharedGroupWithNoConfigMapIsNotCleaned(t *testing.T) {
	s := newSite(t)
	group := s.TargetGroup("ip", awstest.Balanced, "service.k8s.aws/stack="+s.Namespace+"/web")
	request := s.delete(s.Binding("web", group, "", "multiClusterTargetGroup: true"))
	s.cleaned(request)
	s.Register(group, "10.0.0.1")
	assert.Equal(t, []string{group}, ids(s.refused(request, "aws-lbc-targets-web is gone").Remaining))
}

func TestAQUICTargetGoesByItsServerID(t *testing.T) {
	s := newSite(t)
	const server = "0x0123456789abcdef"
	group := s.TargetGroup("ip", awstest.Balanced, "service.k8s.aws/stack="+s.Namespace+"/web")
	s.Register(group, "10.0.0.1")
	s.Rewrite("</Id>", "</Id><QuicServerId>"+server+"</QuicServerId>")
	s.Add("v1", "ConfigMap", "aws-lbc-targets-web", "", "data: {targets: '10.0.0.1:80:"+server+"'}")

	s.cleaned(s.delete(s.Binding("web", group, "", "multiClusterTargetGroup: true")))
	assert.Empty(t, s.Targets(group))
	assert.Equal(t, server, s.Last("DeregisterTargets").Get("Targets.member.1.QuicServerId"))
}
