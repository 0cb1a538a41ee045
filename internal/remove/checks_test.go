package remove_test

import (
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

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/testenv/memcluster"
	"github.com/lastrites/lastrites/workers"
)

var (
	known    = catalog.Builtin()
	widgets  = kube.Kind{Group: "example.com", Version: "v1", Kind: "Widget", Resource: "widgets", Namespaced: true}
	gadgets  = kube.Kind{Group: "example.com", Version: "v1", Kind: "Gadget", Resource: "gadgets", Namespaced: true}
	pods     = kube.Kind{Version: "v1", Kind: "Pod", Resource: "pods", Namespaced: true}
	nodes    = kube.Kind{Version: "v1", Kind: "Node", Resource: "nodes"}
	clusters = kube.Kind{Group: "cluster.x-k8s.io", Version: "v1", Kind: "Cluster", Resource: "clusters", Namespaced: true}
	machines = kube.Kind{Group: "cluster.x-k8s.io", Version: "v1", Kind: "Machine", Resource: "machines", Namespaced: true}
)

const (
	cleanup = "example.com/cleanup"
	allowed = "allowed"
)

type stage struct {
	*memcluster.Cluster
	// rule is the one rule's fields, if there is one.
	rule      string
	overrides remove.Overrides
	scope     remove.Scope
}

// stuck is being deleted, and its first finalizer is the one that is checked.
func (s *stage) stuck(kind kube.Kind, metadata string) *kube.Object {
	if !strings.Contains(metadata, "finalizers") {
		metadata += ", finalizers: [" + cleanup + "]"
	}
	if kind.Namespaced {
		metadata += ", namespace: team"
	}
	return s.Delete(s.Add(kind, "{metadata: {%s}}", metadata))
}

func (s *stage) failLists(kind kube.Kind, err error) {
	s.Fail = func(request *http.Request) error {
		if strings.HasSuffix(request.URL.Path, "/"+kind.Resource) {
			return err
		}
		return nil
	}
}

func (s *stage) verdict(t *testing.T, object *kube.Object) string {
	rules := policy.NewSet()
	if s.rule != "" {
		text := "{apiVersion: lastrites.dev/v1, kind: FinalizerPolicy, metadata: {name: p}, spec: {rules: [{name: r, " + s.rule + "}]}}"
		policies, err := policy.Parse("test", []byte(text), policy.Options{Catalog: known})
		require.NoError(t, err)
		rules = policy.NewSet(policies...)
	}
	checker := remove.NewChecker(remove.Config{
		Client: s.Client, Catalog: known, Rules: func() remove.Rules { return rules }, Scope: s.scope, Overrides: s.overrides,
	})
	c, err := checker.Examine(t.Context(), task.On(object, object.AllFinalizers()[0]))
	require.NoError(t, err)
	err = checker.MayProceed(t.Context(), c)
	if final, ok := errors.AsType[*workers.Error](err); ok {
		return string(final.Reason)
	}
	if err != nil {
		return string(task.AsWait(err).Reason)
	}
	return allowed
}

func ownerReference(owner *kube.Object, how string) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: example.com/v1, kind: %s, name: %s, uid: %s, %s}]",
		owner.Kind.Kind, owner.Name, owner.UID, how)
}

const cleans = `match: {finalizers: ["*"]}, handler: {name: test}`

// Each case is judged as for resolve --strip, unless it sets that aside.
var cases = []struct {
	name, verdict string
	set           func(*stage) *kube.Object
}{
	{"nothing stands in the way", allowed, func(s *stage) *kube.Object { return s.stuck(widgets, "name: a") }},
	{"nobody confirmed it", "Ignored", func(s *stage) *kube.Object {
		s.scope = &remove.Selection{Listing: remove.NewListing(s.Client)}
		return s.stuck(widgets, "name: a")
	}},
	{"a rule ignores it", "Ignored", func(s *stage) *kube.Object {
		s.rule = `match: {finalizers: ["*"]}, ignore: true`
		return s.stuck(widgets, "name: a")
	}},
	{"its controller still has time", "HeadStart", func(s *stage) *kube.Object {
		s.overrides.HeadStart = false
		object := s.stuck(widgets, "name: a")
		time.Sleep(policy.DefaultAfter - time.Second)
		return object
	}},
	{"its controller has had its time", allowed, func(s *stage) *kube.Object {
		s.overrides.HeadStart = false
		object := s.stuck(widgets, "name: a")
		time.Sleep(policy.DefaultAfter)
		return object
	}},
	{"it is held, whatever the value", "Held", func(s *stage) *kube.Object {
		return s.stuck(widgets, `name: a, annotations: {lastrites.dev/hold: "false"}`)
	}},
	{"its namespace is held", "Held", func(s *stage) *kube.Object {
		s.Add(kube.Namespaces, "{metadata: {name: team, annotations: {lastrites.dev/hold: audit}}}")
		return s.stuck(widgets, "name: a")
	}},
	{"its Cluster is paused", "Held", func(s *stage) *kube.Object {
		s.Add(clusters, "{metadata: {name: edge, namespace: team}, spec: {paused: true}}")
		return s.stuck(widgets, "name: a, labels: {cluster.x-k8s.io/cluster-name: edge}")
	}},
	{"it is protected", "Protected", func(s *stage) *kube.Object { return s.stuck(widgets, "name: a, finalizers: [orphan]") }},
	{"a person has named what is protected", allowed, func(s *stage) *kube.Object {
		s.overrides.Protected = []string{"orphan"}
		return s.stuck(widgets, "name: a, finalizers: [orphan]")
	}},
	{"it is the guard's own", "Ignored", func(s *stage) *kube.Object {
		s.overrides.Protected = []string{marks.GuardFinalizer}
		return s.stuck(kube.Secrets, "name: a, finalizers: ["+marks.GuardFinalizer+"]")
	}},
	{"a Pod is still on the Node", "InUse", func(s *stage) *kube.Object {
		s.Add(pods, "{metadata: {name: db, namespace: team}, spec: {nodeName: a}}")
		return s.stuck(nodes, "name: a, finalizers: [karpenter.sh/termination]")
	}},
	{"a dependent that it controls is terminating", "DependentsRemain", func(s *stage) *kube.Object {
		owner := s.stuck(widgets, "name: a")
		s.stuck(gadgets, "name: b, "+ownerReference(owner, "controller: true"))
		return owner
	}},
	{"a live dependent is collected afterwards", allowed, func(s *stage) *kube.Object {
		owner := s.stuck(widgets, "name: a")
		s.Add(gadgets, "{metadata: {name: b, namespace: team, %s}}", ownerReference(owner, "blockOwnerDeletion: true"))
		return owner
	}},
	{"a live dependent blocks a foreground deletion", "DependentsRemain", func(s *stage) *kube.Object {
		owner := s.stuck(widgets, "name: a, finalizers: ["+cleanup+", foregroundDeletion]")
		s.Add(gadgets, "{metadata: {name: b, namespace: team, %s}}", ownerReference(owner, "blockOwnerDeletion: true"))
		return owner
	}},
	{"a kind that cannot be listed may hide a dependent", "Unreadable", func(s *stage) *kube.Object {
		s.failLists(gadgets, apierrors.NewInternalError(errors.New("etcd")))
		return s.stuck(widgets, "name: a")
	}},
	{"a missing right does not stop every release", allowed, func(s *stage) *kube.Object {
		s.failLists(gadgets, apierrors.NewForbidden(gadgets.GVR().GroupResource(), "", errors.New("RBAC")))
		return s.stuck(widgets, "name: a")
	}},
	{"its controller would wait for a Machine", "DependentsRemain", func(s *stage) *kube.Object {
		s.Add(machines, "{metadata: {name: m, namespace: team, labels: {cluster.x-k8s.io/cluster-name: edge}}}")
		return s.stuck(clusters, "name: edge, finalizers: [cluster.cluster.x-k8s.io]")
	}},
	{"its own handler deletes those Machines", allowed, func(s *stage) *kube.Object {
		s.rule = `match: {finalizers: ["*"]}, handler: {name: clusterapi}`
		s.Add(machines, "{metadata: {name: m, namespace: team, labels: {cluster.x-k8s.io/cluster-name: edge}}}")
		return s.stuck(clusters, "name: edge, finalizers: [cluster.cluster.x-k8s.io]")
	}},
	{"the namespace is not empty", "DependentsRemain", func(s *stage) *kube.Object {
		s.overrides.Protected = []string{"kubernetes"}
		s.stuck(widgets, "name: a")
		return s.Delete(s.Add(kube.Namespaces, "{metadata: {name: team}, spec: {finalizers: [kubernetes]}}"))
	}},
	{"the CRD has objects", "DependentsRemain", func(s *stage) *kube.Object {
		s.stuck(widgets, "name: a")
		return s.Delete(s.Add(kube.CRDs, "{metadata: {name: widgets.example.com, finalizers: [%s]}, %s}",
			cleanup, "spec: {group: example.com, names: {kind: Widget}}"))
	}},
	{"it was deleted with its CRD", "CRDTerminating", func(s *stage) *kube.Object {
		s.rule, s.overrides.Uninstall = cleans, false
		s.stuck(kube.CRDs, "name: widgets.example.com")
		return s.stuck(widgets, "name: a")
	}},
	{"it was deleted with its owner's CRD", "CRDTerminating", func(s *stage) *kube.Object {
		s.rule, s.overrides.Uninstall = cleans, false
		s.stuck(kube.CRDs, "name: gadgets.example.com")
		return s.stuck(widgets, "name: a, "+ownerReference(s.stuck(gadgets, "name: b"), ""))
	}},
	{"it was deleted before its CRD", allowed, func(s *stage) *kube.Object {
		s.rule, s.overrides.Uninstall = cleans, false
		crd := s.Add(kube.CRDs, "{metadata: {name: widgets.example.com, finalizers: [x]}}")
		object := s.stuck(widgets, "name: a")
		time.Sleep(time.Second)
		s.Delete(crd)
		return object
	}},
}

func TestTheChecks(t *testing.T) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				// The last shared read lingers for company.
				defer time.Sleep(time.Second)
				cluster := memcluster.New(t, widgets, gadgets, pods, nodes, clusters, machines)
				cluster.Add(kube.Namespaces, "{metadata: {name: team}}")
				s := &stage{Cluster: cluster, overrides: remove.ByPerson(policy.StripFailed, nil), scope: remove.NewListing(cluster.Client)}
				assert.Equal(t, c.verdict, s.verdict(t, c.set(s)))
			})
		})
	}
}

func TestAPlanCanReadAndNotWrite(t *testing.T) {
	cluster := memcluster.New(t, widgets)
	object := cluster.Add(widgets, "{metadata: {name: a, namespace: team, finalizers: [x]}}")
	planning := remove.ReadOnly(cluster.Client, catalog.Builtin())
	body, err := planning.Get(t.Context(), related.Key{Group: "example.com", Kind: "Widget", Namespace: "team", Name: "a"})
	require.NoError(t, err)
	assert.JSONEq(t, string(object.Body), string(body))
	assert.ErrorContains(t, planning.Delete(t.Context(), body), "while a plan is being made")
}
