package explain

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

func TestAFinalizerThatDoesItsJobNamesTheUser(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T, *scenario.Stage){
		"a Node whose Pod a budget keeps": func(t *testing.T, s *scenario.Stage) {
			node, pod := s.DrainingNode("True", "ledger-0")
			s.Kube.Patch(t, pod, "{metadata: {labels: {app: ledger}}}")
			s.Add("policy/v1", "PodDisruptionBudget", "ledger", "", "spec: {minAvailable: 1, selector: {matchLabels: {app: ledger}}}")
			s.Add("policy/v1", "PodDisruptionBudget", "web", "", "spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}")

			graph := expect(t, s, node, cause(diagnose.InUse, pod), cause(diagnose.ControllerMissing, node))
			assert.Contains(t, graph.Causes[0].Message, "PodDisruptionBudget "+pod.Namespace+"/ledger")
			assert.Contains(t, graph.Causes[0].Forcing, "Garbage collection then takes Pod ledger-0.")
			for _, unwanted := range []string{"/web", "--strip", "kubectl delete", "nothing else"} {
				assert.NotContains(t, tree(t, graph), unwanted)
			}
		},
		"an unreachable Node whose Pod is being deleted": func(t *testing.T, s *scenario.Stage) {
			node, pod := s.DrainingNode("Unknown", "trainer")
			s.Delete(pod)
			graph := expect(t, s, node, cause(diagnose.NodeUnreachable, node), cause(diagnose.ControllerMissing, node))
			assert.Contains(t, tree(t, graph), "Pod "+pod.Namespace+"/trainer")
			assert.NotContains(t, tree(t, graph), "--strip")
		},
		"a snapshot from which a claim is yet to be filled": func(t *testing.T, s *scenario.Stage) {
			group := s.Namespace.Name + ".example.com"
			s.Define(group+"/v1", "VolumeSnapshot", "volumesnapshots")
			s.Controller("snapshot-controller", 1, true)
			snapshot := s.Add(group+"/v1", "VolumeSnapshot", "nightly",
				"finalizers: [snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection]", "")
			claim := s.Add("v1", "PersistentVolumeClaim", "copy", "", `spec: {accessModes: [ReadWriteOnce], storageClassName: late,
				resources: {requests: {storage: 1Gi}}, dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: nightly}}`)
			expect(t, s, s.Delete(snapshot), cause(diagnose.InUse, claim))
		},
	})
}

// live lists the lines of a remedy that pasting it would run.
func live(remedy string) (commands []string) {
	for line := range strings.Lines(remedy) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			commands = append(commands, strings.TrimSpace(line))
		}
	}
	return commands
}

func TestAdviceSaysWhatCannotBeUndone(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T, *scenario.Stage){
		"a stopped controller, or a strip": func(t *testing.T, s *scenario.Stage) {
			s.Controller("istio-operator", 0, false)
			apiVersion, _ := s.Widgets()
			mesh := s.Add(apiVersion, "Widget", "mesh", "finalizers: [istio-finalizer.install.istio.io]", "")
			graph := explain(t, s.Kube, s.Delete(mesh))
			remedy := graph.Causes[0].Remedy
			assert.Contains(t, remedy, "destroys Istio's control plane")
			assert.Contains(t, remedy, "--strip")
			assert.Len(t, live(remedy), 1)

			_, shown, _ := strings.Cut(tree(t, graph), "Remedy\n")
			shown, _, _ = strings.Cut(shown, "If forced")
			assert.NotContains(t, strings.Join(live(shown), " "), "--strip", "a wrapped comment stays one")
		},
		"a Kustomization that would prune a claim": func(t *testing.T, s *scenario.Stage) {
			const apiVersion = "kustomize.toolkit.fluxcd.io/v1"
			s.Define(apiVersion, "Kustomization", "kustomizations")
			stuck := s.Delete(s.Add(apiVersion, "Kustomization", "app", "finalizers: [finalizers.fluxcd.io]",
				"spec: {prune: true}, status: {inventory: {entries: [{id: db_orders__PersistentVolumeClaim}]}}"))
			found := explain(t, s.Kube, stuck).Causes[0]
			assert.Contains(t, found.Remedy, "cannot be undone")
			assert.Contains(t, strings.Join(found.Evidence, "\n"), "PersistentVolumeClaim orders in db")
			assert.Contains(t, found.Forcing[0], "what it applied stays: PersistentVolumeClaim orders in db")

			s.Kube.Patch(t, stuck, "{spec: {prune: false}}")
			assert.NotContains(t, explain(t, s.Kube, stuck).Causes[0].Remedy, "destroys")
		},
	})
}

func TestTheRestOfANamespaceWaitsForItsPods(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T, *scenario.Stage){"": func(t *testing.T, s *scenario.Stage) {
		node := s.Node("Unknown")
		pod, settings := s.Pod("db-0", node.Name, ""), s.ConfigMap("settings", scenario.Finalizer)
		namespace := s.Delete(s.Namespace)
		s.Await(pod, "deletionTimestamp")
		if !s.AtLeast(33) {
			s.Await(settings, "deletionTimestamp")
			assert.NotContains(t, tree(t, explain(t, s.Kube, namespace)), "Pods have gone")
			return
		}
		graph := expect(t, s, namespace, cause(diagnose.NodeUnreachable, node))
		assert.Contains(t, tree(t, graph), "ConfigMap settings (not deleted until the Pods have gone)")
		assert.Contains(t, strings.Join(graph.Causes[0].Evidence, "\n"), "deletes nothing else until its Pods have gone")

		plan := s.Kube.Lastrites(t, "resolve", "namespace/"+namespace.Name, "--strip", "--dry-run", "--data-dir", t.TempDir())
		assert.Contains(t, plan.Stdout, "it waits for "+pod.String()+": a namespace deletes nothing else", plan.Stderr)
		assert.Regexp(t, `Namespace \S+\s+it waits for `+pod.String(), plan.Stdout)
	}})
}
