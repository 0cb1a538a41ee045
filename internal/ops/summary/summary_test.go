package summary_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/internal/cli/render"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/summary"
	"github.com/lastrites/lastrites/internal/testenv/memcluster"
)

const (
	managed = "finalizer.managedresource.crossplane.io"
	keda    = "finalizer.keda.sh"
)

func kind(group, name string) kube.Kind {
	return kube.Kind{Group: group, Version: "v1", Kind: name, Resource: strings.ToLower(name) + "s", Namespaced: true}
}

var (
	deployments    = kind("apps", "Deployment")
	configMaps     = kind("", "ConfigMap")
	services       = kind("", "Service")
	bindings       = kind("elbv2.k8s.aws", "TargetGroupBinding")
	scaledObjects  = kind("keda.sh", "ScaledObject")
	triggers       = kind("keda.sh", "TriggerAuthentication")
	queues         = kind("sqs.aws.m.upbound.io", "Queue")
	topics         = kind("sns.aws.m.upbound.io", "Topic")
	instances      = kind("rds.aws.m.upbound.io", "Instance")
	configs        = kind("aws.m.upbound.io", "ProviderConfig")
	kustomizations = kind("kustomize.toolkit.fluxcd.io", "Kustomization")
)

// admitting passes every dry run, which the cluster in memory does not know.
type admitting struct{ *kube.Client }

func (admitting) DryRun(context.Context, kube.Write) error { return nil }

type cluster struct {
	*memcluster.Cluster
	t *testing.T
}

func newCluster(t *testing.T) cluster {
	c := cluster{memcluster.New(t, deployments, kind("apps", "StatefulSet"), kind("apps", "DaemonSet"), configMaps, services, bindings,
		scaledObjects, triggers, queues, topics, instances, configs, kustomizations, kube.APIServices), t}
	for _, team := range []string{"shop", "data", "system"} {
		c.Add(kube.Namespaces, "{metadata: {name: %s, labels: {team: %s}}}", team, team)
	}
	return c
}

func (c cluster) stuck(kind kube.Kind, path, finalizers, metadata, body string) {
	namespace, name, _ := strings.Cut(path, "/")
	c.Delete(c.Add(kind, "{metadata: {namespace: %s, name: %s, finalizers: [%s], %s}, %s}", namespace, name, finalizers, metadata, body))
}

func (c cluster) controller(name string, replicas int) {
	c.Add(deployments, "{metadata: {namespace: system, name: %s}, spec: {replicas: %d}, status: {readyReplicas: %[2]d}}", name, replicas)
}

func (c cluster) scan(scope summary.Scope) *summary.Scan {
	d := diagnose.Diagnoser{Client: admitting{c.Client}, Flags: []string{"--context=prod"}}
	scan, err := summary.Survey(c.t.Context(), d, c.Client, scope)
	require.NoError(c.t, err)
	return scan
}

// groupOf finds the one group that stops an object.
func (c cluster) groupOf(scan *summary.Scan, name string) *summary.Group {
	for _, n := range scan.Roots {
		if n.Object.Name == name {
			return scan.GroupOf(n.Causes[0])
		}
	}
	require.FailNow(c.t, name+" is not stuck")
	return nil
}

func (c cluster) next(scope summary.Scope, name string) string {
	return strings.Join(c.groupOf(c.scan(scope), name).Next, " ")
}

func (c cluster) everydayStack() {
	c.controller("provider-aws-rds", 1)
	c.controller("kustomize-controller", 0)
	c.Add(configs, `{metadata: {namespace: data, name: own},
		spec: {credentials: {source: Secret, secretRef: {namespace: data, name: login, key: key}}}}`)
	c.stuck(instances, "shop/slow", managed, "annotations: {crossplane.io/external-name: a}", "")
	c.stuck(instances, "shop/paused", managed, `annotations: {crossplane.io/paused: "true"}`, "")
	c.stuck(instances, "data/no-login", managed, "annotations: {crossplane.io/external-name: b}",
		"spec: {providerConfigRef: {kind: ProviderConfig, name: own}}")
	for i := range 10 {
		at := fmt.Sprintf("%s/%%s-%d", []string{"shop", "data"}[i%2], i)
		c.stuck(scaledObjects, fmt.Sprintf(at, "scaled"), keda, "", "")
		c.stuck(triggers, fmt.Sprintf(at, "trigger"), keda, "", "")
		c.stuck(services, fmt.Sprintf(at, "service"), "service.k8s.aws/resources", "", "")
		c.stuck(bindings, fmt.Sprintf(at, "binding"), "elbv2.k8s.aws/resources", "", "spec: {targetGroupARN: arn}")
		c.stuck(queues, fmt.Sprintf(at, "queue"), managed, "annotations: {crossplane.io/external-name: q}", "")
		c.stuck(kustomizations, fmt.Sprintf(at, "app"), "finalizers.fluxcd.io", "", "spec: {prune: false}")
	}
	for _, owner := range strings.Fields("dns backup billing audit mesh ipam vault") {
		c.stuck(configMaps, "shop/"+owner, "example.com/"+owner, "", "")
	}
}

func TestAnEverydayStackFitsOneScreen(t *testing.T) {
	c := newCluster(t)
	c.everydayStack()
	scan := c.scan(summary.Scope{})
	require.Empty(t, scan.Warnings)
	var text strings.Builder
	require.NoError(t, render.Scan(&text, scan.Summary, 80))

	assert.LessOrEqual(t, strings.Count(text.String(), "\n"), 40, text.String())
	assert.Contains(t, text.String(), "70 stuck objects, 14 root causes\n")
	assert.Contains(t, text.String(), "the AWS Load Balancer Controller holds 20: 10 would leak (aws/targets-in-group), 10 unknown\n")
	assert.Contains(t, text.String(), "the KEDA operator holds 20: 20 nothing to clean\n")
	for _, g := range scan.Groups {
		assert.Contains(t, text.String(), strings.Join(g.Next, " ")+"\n")
		assert.Contains(t, g.Next, "--context=prod")
		assert.NotContains(t, g.Next, "--strip")
		assert.NotContains(t, g.Next, "--yes")
	}
	for _, name := range []string{"slow", "paused", "no-login"} {
		assert.Len(t, c.groupOf(scan, name).Held, 1, name)
	}
}

func TestTheNextCommandCoversNoMoreThanItsGroup(t *testing.T) {
	const (
		resolve = "lastrites resolve --all "
		ofKEDA  = "--reason=ControllerMissing --finalizer=" + keda
	)
	for name, test := range map[string]struct {
		beside func(cluster)
		scope  summary.Scope
		want   string
	}{
		"alone": {beside: func(cluster) {}, want: resolve + "-A " + ofKEDA},
		"one of another kind is stuck for more": {
			beside: func(c cluster) { c.stuck(triggers, "shop/both", keda+", example.com/other", "", "") },
			want:   resolve + "-A " + ofKEDA + " --kind=scaledobjects.keda.sh",
		},
		"one in another namespace is stuck for more": {
			beside: func(c cluster) { c.stuck(scaledObjects, "data/both", keda+", example.com/other", "", "") },
			want:   resolve + ofKEDA + " --namespace=shop",
		},
		"no filter sets it apart": {
			beside: func(c cluster) { c.stuck(scaledObjects, "shop/both", keda+", example.com/other", "", "") },
			want:   "lastrites explain scaledobjects.keda.sh/both --namespace=shop",
		},
		"another team's is not shown": {
			beside: func(c cluster) { c.stuck(scaledObjects, "shop/guest", keda, "labels: {team: data}", "") },
			scope:  summary.Scope{Selector: "team=shop"},
			want:   resolve + "-A " + ofKEDA + " --selector=team=shop",
		},
		"a recent one is not shown": {
			beside: func(c cluster) { c.stuck(scaledObjects, "shop/recent", keda, "", "") },
			scope:  summary.Scope{Namespace: "shop", OlderThan: 5 * time.Minute},
			want:   resolve + ofKEDA + " --older-than=5m --namespace=shop",
		},
		"not everything could be seen": {
			beside: func(c cluster) {
				c.Fail = func(request *http.Request) error {
					if strings.HasSuffix(request.URL.Path, triggers.Resource) {
						return apierrors.NewForbidden(triggers.GVR().GroupResource(), "", errors.New("no"))
					}
					return nil
				}
			},
			want: "lastrites explain scaledobjects.keda.sh/mailer --namespace=shop",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := newCluster(t)
				c.stuck(scaledObjects, "shop/mailer", keda, "", "")
				<-time.After(time.Hour)
				test.beside(c)
				assert.Equal(t, test.want+" --context=prod", c.next(test.scope, "mailer"))
			})
		})
	}
}

func TestTwoMissingProvidersAreTwoGroupsWithACommandEach(t *testing.T) {
	c := newCluster(t)
	c.stuck(queues, "shop/queue", managed, "", "spec: {managementPolicies: [Observe]}")
	c.stuck(topics, "shop/topic", managed, "", "spec: {managementPolicies: [Observe]}")
	assert.Contains(t, c.next(summary.Scope{}, "queue"), "--kind=queues.sqs.aws.m.upbound.io")
	assert.Contains(t, c.next(summary.Scope{}, "topic"), "--kind=topics.sns.aws.m.upbound.io")
}

func TestACrowdThatDiffersOnlyInNamesIsOneGroup(t *testing.T) {
	c := newCluster(t)
	c.controller("provider-aws-rds", 1)
	for _, name := range strings.Fields("a b c d e f") {
		c.stuck(instances, "shop/db-"+name, managed, "", "spec: {providerConfigRef: {kind: ProviderConfig, name: "+name+"-account}}")
	}
	scan := c.scan(summary.Scope{})
	require.Len(t, scan.Groups, 1)
	assert.Len(t, scan.Groups[0].Causes, 6)
}

func TestANamespaceIsExplainedCausesFirst(t *testing.T) {
	c := newCluster(t)
	c.everydayStack()
	namespace := c.Delete(c.Add(kube.Namespaces, "{metadata: {name: data}, spec: {finalizers: [kubernetes]}}"))
	d := diagnose.Diagnoser{Client: admitting{c.Client}}
	graph, err := d.Explain(t.Context(), namespace)
	require.NoError(t, err)
	s := summary.Of(graph, graph.Roots)
	s.SuggestExplain(d)

	var brief, wide strings.Builder
	require.NoError(t, render.Explain(&brief, s, 80))
	require.NoError(t, render.WideExplain(&wide, summary.Apart(graph, graph.Roots), 80))
	assert.Regexp(t, `^Namespace data has 5 root causes\n\[1\] `, brief.String())
	assert.Regexp(t, `contains \w+ \S+ and 9 more like it \[1\]`, brief.String())
	assert.LessOrEqual(t, strings.Count(brief.String(), "\n"), 40, brief.String())
	for _, child := range graph.Roots[0].Children {
		assert.Contains(t, wide.String(), "contains "+child.Object.Kind.Kind+" "+child.Object.Name)
	}
}
