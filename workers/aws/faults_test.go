package aws_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/testenv/awstest"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/aws"
)

func TestTheWrongPlaceIsNotGone(t *testing.T) {
	s := newSite(t)
	ingress, _ := s.BalancedIngress("web")
	request := s.delete(ingress)
	s.refused(with(request, "account", `"999999999999"`), `credentials are for account "123456789012"`)
	s.refused(with(request, "region", `"eu-west-1"`), "is in us-east-1")
	s.refused(with(request, "vpc", `"vpc-0123"`), "has no vpc-0123")
	s.refused(with(request, "vpc", `"`+awstest.NewCloud(t).VPC+`"`), "check the config's cluster and vpc")
	s.refused(with(request, "cluster", `"staging"`), "check the config's cluster and vpc")
}

func TestTheWrongPlaceIsNoticedWithoutAnAddress(t *testing.T) {
	s := newSite(t)
	s.TargetGroup("ip", awstest.Balanced, "ingress.k8s.aws/stack="+s.Namespace+"/web")
	ingress := s.delete(s.Ingress("web", "finalizers: [ingress.k8s.aws/resources]"))
	service, _, _ := s.providerService("web")
	for _, request := range []workers.Request{ingress, s.delete(service)} {
		s.refused(with(request, "cluster", `"staging"`), "proves nothing")
		s.refused(with(request, "vpc", `"`+awstest.NewCloud(t).VPC+`"`), "proves nothing")
	}
	// The cleanup's own last resource may be all that had the cluster's tag.
	assert.Len(t, s.cleaned(ingress).Deleted, 1)
}

func TestAFailedCallProvesNothing(t *testing.T) {
	s := newSite(t)
	ingress, _ := s.BalancedIngress("web")
	request := s.delete(ingress)
	failure := func(handler workers.Handler) workers.Reason {
		result, err := handler.Clean(t.Context(), request)
		require.Error(t, err)
		assert.Equal(t, []string{"ingress.k8s.aws/stack=" + idOf(ingress)}, ids(result.Remaining))
		if marked, ok := errors.AsType[*workers.Error](err); ok {
			return marked.Reason
		}
		return workers.CleanupFailed
	}

	for fault, reason := range map[awstest.Fault]workers.Reason{
		{Code: "InvalidClientTokenId", Status: http.StatusForbidden}:                 workers.CredentialsRejected,
		{Action: "DescribeVpcs", Code: "AuthFailure"}:                                workers.CredentialsRejected,
		{Action: "DescribeTags", Code: "AccessDenied", Status: http.StatusForbidden}: workers.Refused,
		{Action: "DescribeLoadBalancers", Code: "Broken", LaterPage: true}:           workers.CleanupFailed,
		{Action: "DescribeTargetGroups", Code: "Broken", LaterPage: true}:            workers.CleanupFailed,
		{Action: "DescribeSecurityGroups", Code: "Broken", LaterPage: true}:          workers.CleanupFailed,
	} {
		s.Fail(fault)
		assert.Equal(t, reason, failure(s.handler), "%+v", fault)
		s.Mend()
	}
	s.Rewrite("DescribeLoadBalancersResponse", "html")
	assert.Equal(t, workers.CleanupFailed, failure(s.handler), "a page that is not AWS's")

	silent := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer silent.Close()
	assert.Equal(t, workers.Unreachable, failure(aws.NewAt(silent.URL)))
	assert.Empty(t, s.Changes())
}

func TestACleanupOutlastsPagingThrottlingAndDependencies(t *testing.T) {
	s := newSite(t)
	ingress, stack := s.BalancedIngress("web")
	groups := []string{stack.TargetGroup}
	for range 21 {
		groups = append(groups, s.TargetGroup("ip", awstest.Balanced, "ingress.k8s.aws/stack="+idOf(ingress)))
	}
	database := s.SecurityGroup("database")
	s.Allow(database, 5432, stack.SecurityGroup, "written by a person")
	request := s.delete(ingress)

	s.Fail(awstest.Fault{Action: "DescribeVpcs", Code: "RequestLimitExceeded", Status: http.StatusServiceUnavailable})
	s.pending(request, "RequestLimitExceeded")
	s.Mend()

	s.Fail(awstest.Fault{Action: "DescribeTargetGroups", Code: "Throttling", LaterPage: true, Times: 2})
	s.Fail(awstest.Fault{Action: "DescribeTags", Code: "TargetGroupNotFound", Times: 1})
	s.Fail(awstest.Fault{Action: "DeleteLoadBalancer", Code: "InternalFailure", Status: http.StatusInternalServerError, Times: 1})
	s.Fail(awstest.Fault{Action: "DeleteTargetGroup", Code: "ResourceInUse", Times: 1})
	result := s.pending(request, "ResourceInUse")
	assert.Equal(t, []string{stack.LoadBalancer}, ids(result.Deleted))
	assert.ElementsMatch(t, append(groups, stack.SecurityGroup), ids(result.Remaining))

	assert.Equal(t, []string{stack.SecurityGroup}, ids(s.pending(request, "DependencyViolation").Remaining))
	assert.Equal(t, []string{"5432"}, s.Ports(database))
	s.Remove(database)
	s.cleaned(request)
	s.gone(append(groups, stack.All()...)...)
}

func TestAnAcceptedDeletionIsNotYetGone(t *testing.T) {
	s := newSite(t)
	ingress, stack := s.BalancedIngress("web")
	s.Fail(awstest.Fault{Action: "DeleteSecurityGroup", Code: "InvalidGroup.NotFound"})
	s.pending(s.delete(ingress), stack.SecurityGroup)
}

func TestTasksThatRunTogetherShareAListing(t *testing.T) {
	s := newSite(t)
	s.TargetGroup("ip", awstest.Balanced)
	request := s.delete(s.Ingress("web", "finalizers: [ingress.k8s.aws/resources]"))
	const tasks = 24
	var running sync.WaitGroup
	for range tasks {
		running.Go(func() {
			_, err := s.handler.Clean(t.Context(), request)
			assert.NoError(t, err)
		})
	}
	running.Wait()
	// The proxy gives the VPC's one group on a second page.
	pages := slices.DeleteFunc(s.Calls(), func(action string) bool { return action != "DescribeSecurityGroups" })
	assert.Less(t, len(pages)/2, tasks)
}

func TestARetryDeletesOnlyWhatWasRecorded(t *testing.T) {
	s := newSite(t)
	ingress, stack := s.BalancedIngress("web")
	request := s.delete(ingress)
	s.Protect(stack.LoadBalancer, true)
	orphans := s.refused(request, "protection").Remaining
	backendtest.Strip(t, s.Kube, ingress)
	_, err := s.retry(request, orphans)
	requireRefusal(t, err, "protection")
	s.Protect(stack.LoadBalancer, false)

	successor := s.Ingress("web", "")
	_, err = s.retry(request, orphans)
	requireRefusal(t, err, "a new Ingress")
	s.Kube.Delete(t, successor)

	s.Tag(stack.TargetGroup, "ingress.k8s.aws/stack=adopted")
	_, err = s.retry(request, orphans)
	requireRefusal(t, err, "still exists")
	s.Tag(stack.TargetGroup, "ingress.k8s.aws/stack="+idOf(ingress))
	assert.Empty(t, s.Changes())

	later := s.TargetGroup("ip", awstest.Balanced, "ingress.k8s.aws/stack="+idOf(ingress))
	result, err := s.retry(request, orphans)
	require.NoError(t, err)
	assert.Equal(t, stack.All(), ids(result.Deleted))
	assert.Contains(t, result.Message, later)
	s.kept(later)
}

func TestTheConfigIsChecked(t *testing.T) {
	checker := aws.New().(capability.ConfigChecker)
	assert.Equal(t, capability.MissingConfigError{Keys: []string{"account", "region", "vpc", "cluster"}}, checker.CheckConfig(nil))

	const good = `{"account": "012345678901", "region": "us-gov-west-1", "vpc": "vpc-0a", "cluster": "prod_1"}`
	assert.NoError(t, checker.CheckConfig([]byte(good)))
	for _, c := range []struct{ old, bad, field string }{
		{`"012345678901"`, `123456789012`, "account"},
		{`"012345678901"`, `"0123-4567-8901"`, "account"},
		{"us-gov-west-1", "us-east-1a", "region"},
		{"vpc-0a", "vpc-*", "vpc"},
		{"prod_1", "arn:aws:eks:us-east-1:012345678901:cluster/prod", "cluster"},
		{"}", `, "ingressGroups": {"shop": ["team-*"]}}`, "ingressGroups.shop"},
		{"}", `, "targetGroups": {"web": ["team"]}}`, "targetGroups"},
		{"}", `, "endpoint": "http://127.0.0.1:0"}`, "endpoint"},
	} {
		assert.ErrorContains(t, checker.CheckConfig([]byte(strings.Replace(good, c.old, c.bad, 1))), `"`+c.field+`"`)
	}
}
