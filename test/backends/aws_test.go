package backends_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/awstest"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
)

// atSite is a store whose commands reach a site's proxy.
type atSite struct {
	store
	*awstest.Site
}

func newAWS(t *testing.T) atSite {
	t.Parallel()
	site := awstest.NewSite(t, testenv.SharedCluster(t))
	return atSite{newStore(t, site.Reaching(site.Kube)), site}
}

func (s atSite) chosen(flags ...string) []string {
	flags = append(flags, "--handler", "aws")
	settings := []string{"account=" + awstest.Account, "region=" + awstest.Region, "vpc=" + s.VPC, "cluster=" + awstest.ClusterName}
	for _, setting := range settings {
		flags = append(flags, "--handler-config", setting)
	}
	return flags
}

func (s atSite) run(args ...string) testenv.Output {
	return s.cluster.Lastrites(s.t, slices.Concat(args, s.flags)...)
}

func TestAWSIsOnlyOfferedUntilItIsChosen(t *testing.T) {
	s := newAWS(t)
	ingress, stack := s.BalancedIngress("web")
	binding := s.Binding("k8s-web", stack.TargetGroup,
		"ingress.k8s.aws/stack-namespace: "+s.Namespace+", ingress.k8s.aws/stack-name: web", "")
	s.Kube.Delete(t, ingress)

	left := s.resolve(ingress, "", "--yes")
	assert.NotZero(t, left.ExitCode)
	assert.Empty(t, s.Calls())
	offered := regexp.MustCompile(`lastrites (resolve .*--handler aws.*)`).FindStringSubmatch(left.Stdout + left.Stderr)
	require.NotNil(t, offered, left.Stdout+left.Stderr)

	planned := s.resolve(ingress, "", s.chosen("--dry-run")...)
	for _, id := range stack.All() {
		assert.Contains(t, planned.Stdout, id, planned.Stderr)
	}
	assert.Empty(t, s.Changes())

	filled := strings.NewReplacer("account=VALUE", "account="+awstest.Account, "region=VALUE", "region="+awstest.Region,
		"vpc=VALUE", "vpc="+s.VPC, "cluster=VALUE", "cluster="+awstest.ClusterName).Replace(offered[1])
	succeeded(t, s.run(append(strings.Fields(filled), "--yes")...))
	s.Kube.AwaitGone(t, ingress, binding)
	assert.Empty(t, s.Existing(stack.All()...))
	assert.Len(t, s.release(ingress).Deleted, 4)
}

func TestAnOrphanOfAWSIsRetriedOnceItAnswers(t *testing.T) {
	s := newAWS(t)
	ingress, stack := s.BalancedIngress("web")
	s.Kube.Delete(t, ingress)
	s.Fail(awstest.Fault{Code: "ExpiredToken"})
	s.resolve(ingress, "", s.chosen("--strip", "--yes")...)
	s.Kube.AwaitGone(t, ingress)
	orphans := testenv.Items[struct{ ID string }](t, s.must("orphans", "list", "-o", "json"))
	require.Len(t, orphans, 1)

	s.Mend()
	s.must("orphans", "retry", orphans[0].ID, "--yes")
	assert.Empty(t, s.Existing(stack.All()...))
	assert.Empty(t, s.orphans())
}

func TestANodeIsDrainedByItsCleanupAndByNoStrip(t *testing.T) {
	s := newAWS(t)
	instance, claim, node := s.Launched()
	web := s.Pod("web", node, "", "")
	tolerant := s.Pod("tolerant", node, "", "tolerations: [{operator: Exists}]")
	s.Kube.Delete(t, claim, node)

	left := s.run("resolve", "node/"+node.Name, "--strip", "--yes")
	assert.Contains(t, left.Stdout+left.Stderr, "InUse")
	assert.Contains(t, left.Stdout+left.Stderr, "--handler aws")
	s.Fail(awstest.Fault{Code: "AccessDenied"})
	failed := s.run(s.chosen("resolve", "node/"+node.Name, "--strip", "--yes", "--timeout=10s")...)
	assert.NotZero(t, failed.ExitCode)
	assert.Equal(t, []string{"karpenter.sh/termination"}, s.Kube.Get(t, node).Finalizers)
	assert.True(t, backendtest.Exists(t, s.Kube, tolerant))
	s.Mend()

	succeeded(t, s.resolve(claim, "", s.chosen("--yes")...))
	s.Kube.AwaitGone(t, web, node, claim)
	assert.Empty(t, s.Existing(instance))
	assert.Equal(t, []string{web.Name}, s.evicted())
}

func (s store) evicted() (pods []string) {
	for _, act := range testenv.Items[ledger.Act](s.t, s.must("ledger", "list", "-o", "json")) {
		if act.Action == ledger.Evict {
			assert.Equal(s.t, ledger.Done, act.Outcome)
			pods = append(pods, act.Object.Name)
		}
	}
	return pods
}
