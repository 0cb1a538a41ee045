package diagnose_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
)

const (
	foreground = "foregroundDeletion"
	blocking   = "blockOwnerDeletion"
)

func namesOf(nodes []*diagnose.Node) (names []string) {
	for _, n := range nodes {
		names = append(names, n.Object.Name)
	}
	return names
}

func TestTheGraph(t *testing.T) {
	each(t, map[string]func(*testing.T, *cluster){
		"what only waits is no root cause, and leaves come first": func(t *testing.T, c *cluster) {
			owner := c.configMap("owner", stuckOn(foreground))
			middle := c.configMap("middle", stuckOn(foreground)+", "+ownedBy(owner, blocking))
			c.configMap("stuck", stuckOn(unknown)+", "+ownedBy(middle, blocking))
			graph := c.expect(c.enter("shop", deleted), pendingStuck)
			assert.Equal(t, []string{"stuck", "middle", "owner", "shop"}, namesOf(graph.LeavesFirst()))
			assert.Equal(t, graph.Causes, graph.Roots[0].RootCauses)
			assert.Equal(t, diagnose.Overdue, graph.Causes[0].Handling)
		},
		"a dependent that does not block is no child": func(t *testing.T, c *cluster) {
			owner := c.configMap("owner", stuckOn(foreground))
			c.configMap("stuck", stuckOn(unknown)+", "+ownedBy(owner, "controller"))
			assert.Equal(t, diagnose.Awaited, c.expect(owner, "FinalizerPending ConfigMap/owner").Causes[0].Handling)
		},
		"a kind that cannot be listed may hold children": func(t *testing.T, c *cluster) {
			c.forbid("Secret")
			graph := c.expect(c.enter("shop", deleted), "FinalizerPending Namespace/shop")
			assert.True(t, graph.Roots[0].Incomplete)
			assert.Equal(t, []string{"could not list secrets: forbidden"}, graph.Warnings)
		},
		"a CRD waits for its objects": func(_ *testing.T, c *cluster) {
			c.add("example.com/v1", "Widget", "last", stuckOn(unknown), "")
			crd := c.add("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com",
				stuckOn("customresourcecleanup.apiextensions.k8s.io"), "")
			c.expect(crd, "FinalizerPending Widget/last")
		},
		"an object that owns itself": func(_ *testing.T, c *cluster) {
			alone := c.configMap("alone", "")
			c.expect(c.configMap("alone", stuckOn(foreground)+", "+ownedBy(alone, blocking)), "OwnershipCycle ConfigMap/alone")
		},
		"a cycle counts once all its members are terminating": func(t *testing.T, c *cluster) {
			egg := c.configMap("egg", "")
			chicken := c.configMap("chicken", stuckOn(foreground)+", "+ownedBy(egg, blocking))
			c.configMap("egg", "finalizers: ["+foreground+"], "+ownedBy(chicken, blocking))
			c.expect(chicken, "FinalizerPending ConfigMap/chicken")

			c.configMap("egg", stuckOn(foreground)+", "+ownedBy(chicken, blocking))
			c.configMap("stuck", stuckOn(unknown)+", "+ownedBy(egg, blocking))
			graph := c.expect(chicken, pendingStuck, "OwnershipCycle ConfigMap/chicken")
			assert.Len(t, graph.Causes[1].Blocks, 2)
		},
		"from 1.33 a namespace deletes its Pods first": func(t *testing.T, c *cluster) {
			c.pod("db", stopping, "gone", "")
			c.configMap("settings", "")
			for minor, awaited := range map[uint][]string{32: nil, 33: {"db"}} {
				c.minor = minor
				graph := c.expect(c.enter("shop", deleted), "NodeUnreachable Node/gone")
				var first []string
				for _, child := range graph.Roots[0].Children {
					first = append(first, namesOf(child.AfterPods)...)
				}
				assert.Equal(t, awaited, first, minor)
			}
		},
		"evidence and cost are gathered for explain alone": func(t *testing.T, c *cluster) {
			stuck := c.add("v1", "ConfigMap", "stuck", stuckOn(unknown), `status: {conditions: [{type: Ready, status: "False", reason: Denied}]}`)
			c.add("v1", "Secret", "state", ownedBy(stuck, blocking), "")
			c.add("v1", "Event", "stuck.1", "", "type: Warning, reason: Failed, message: no route, involvedObject: {uid: "+string(stuck.UID)+"}")
			graph, err := c.diagnoser().Causes(t.Context(), stuck)
			require.NoError(t, err)
			assert.NotContains(t, c.requests, "list secrets")

			cause := c.expect(stuck, causesOf(graph)...).Causes[0]
			assert.Equal(t, graph.Causes[0].Remedy, cause.Remedy)
			assert.Subset(t, cause.Evidence, []string{"Condition Ready=False: Denied", "Event Failed: no route"})
			assert.Contains(t, cause.Forcing, "Garbage collection then takes Secret state.")
		},
		"a live object is not explained": func(t *testing.T, c *cluster) {
			_, err := c.diagnoser().Explain(t.Context(), c.configMap("live", ""))
			assert.ErrorIs(t, err, diagnose.ErrNotTerminating)
		},
		"a scan leaves out what is recent or graceful, and not what is stranded": func(t *testing.T, c *cluster) {
			c.configMap("old", stuckOn(unknown))
			c.configMap("young", `deletionTimestamp: "2030-01-01T11:59:00Z", finalizers: [`+unknown+`]`)
			c.pod("graceful", `deletionTimestamp: "2030-01-01T12:30:00Z", deletionGracePeriodSeconds: 3600`, "one", "")
			c.namespace = "removed"
			c.configMap("stranded", "")
			graph, err := c.diagnoser().Scan(t.Context(), "", 5*time.Minute)
			require.NoError(t, err)
			assert.Equal(t, []string{"old", "stranded"}, namesOf(graph.Roots))
			assert.Equal(t, 1, graph.Recent)
		},
		"what is stuck has all its finalizers without a diagnosis": func(t *testing.T, c *cluster) {
			c.enter("closing", deleted)
			graph, err := c.diagnoser().Stuck(t.Context(), "", 0)
			require.NoError(t, err)
			require.Equal(t, []string{"closing"}, namesOf(graph.Roots))
			assert.Equal(t, []string{"kubernetes"}, graph.Roots[0].Object.AllFinalizers())
		},
		"a scan that can list nothing fails": func(t *testing.T, c *cluster) {
			c.fail = func(string, kube.Kind) error { return errForbidden }
			_, err := c.diagnoser().Scan(t.Context(), "shop", 0)
			assert.ErrorContains(t, err, "no kind could be listed")
		},
	})
}

func TestRequestsDoNotGrowWithRootsOrNamespaces(t *testing.T) {
	requests := func(namespaces int) []string {
		c := newCluster(t)
		c.webhook("")
		var roots []*kube.Object
		for i := range namespaces {
			name := fmt.Sprint("team-", i)
			roots = append(roots, c.enter(name, deleted), c.metal(), c.node(name, "True", stuckOn(abandoned)),
				c.configMap("owner", stuckOn(foreground, unknown)),
				c.add("v1", "PersistentVolumeClaim", "data", stuckOn("snapshot.storage.kubernetes.io/pvc-as-source-protection"), ""))
			c.pod("db", "", name, "")
		}
		graph, err := c.diagnoser().From(t.Context(), roots)
		require.NoError(t, err)
		for _, n := range graph.Roots {
			if n.Object.Kind.Kind == "Node" {
				require.Len(t, n.Children, 1)
				assert.Equal(t, n.Object.Name, n.Children[0].Object.Namespace, "a Node is used by its own Pod")
			}
		}
		return c.requests
	}
	assert.ElementsMatch(t, requests(50), requests(100))
}

func TestConcurrentDiagnosesShareAReadingOfWorkloads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		c.controller("karpenter", 0, 0)
		stuck := c.configMap("stuck", stuckOn(abandoned))
		c.fail = func(_ string, kind kube.Kind) error {
			if kind.Kind == "Deployment" {
				time.Sleep(time.Second)
			}
			return nil
		}
		shared := c.diagnoser().Shared()
		var all sync.WaitGroup
		for range 10 {
			all.Go(func() {
				graph, err := shared.Causes(t.Context(), stuck)
				assert.NoError(t, err)
				assert.Equal(t, []string{"ControllerUnavailable Deployment/karpenter"}, causesOf(graph))
			})
		}
		all.Wait()
		assert.LessOrEqual(t, strings.Count(strings.Join(c.requests, "\n"), "list deployments"), 2)

		c.controller("karpenter", 1, 1)
		graph, err := shared.Causes(t.Context(), stuck)
		require.NoError(t, err)
		assert.Equal(t, []string{pendingStuck}, causesOf(graph), "a later call reads afresh")
	})
}

func TestTypesAreNamedAsInKubectl(t *testing.T) {
	c := newCluster(t)
	c.serve("a.example.com/v1", "Gizmo").ShortNames = []string{"gz"}
	c.serve("b.example.com/v1", "Gizmo").ShortNames = []string{"gz"}
	c.serve("serving.example.com/v1", "Service")
	for typeName, wanted := range map[string]string{
		"Gizmo":                   "[gizmos.a.example.com gizmos.b.example.com]",
		"gizmos.b.example.com":    "[gizmos.b.example.com]",
		"gizmo.v1.b.example.com":  "[gizmos.b.example.com]",
		"gz.b":                    "[gizmos.b.example.com]",
		"service":                 "[services]",
		"service.v1.":             "[services]",
		"gz":                      "is ambiguous",
		"gizmos.v2.b.example.com": "doesn't have a resource type",
	} {
		kinds, err := diagnose.KindsNamed(c.discovery, typeName)
		assert.Contains(t, fmt.Sprint(kinds, err), wanted, typeName)
	}
}
