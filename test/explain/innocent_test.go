package explain

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

// onlyPending expects that nothing but the object's own finalizer is blamed.
func onlyPending(t *testing.T, s *scenario.Stage, object *kube.Object) *diagnose.Graph {
	t.Helper()
	return expect(t, s, object, cause(diagnose.FinalizerPending, object))
}

// harmless checks a dead webhook that does not apply, both by a dry run and,
// for a user who may not write, from its configuration.
func harmless(hook scenario.Webhook) func(*testing.T, *scenario.Stage) {
	return func(t *testing.T, s *scenario.Stage) {
		stuck, canary := s.Stuck("stuck", scenario.Finalizer), s.Add("v1", "ServiceAccount", "canary", "", "")
		s.Webhook(hook)
		// Configurations take effect in order.
		s.AwaitRefusal(canary, s.Webhook(scenario.Webhook{Resources: "serviceaccounts"}).Name)
		onlyPending(t, s, stuck)
		assert.Equal(t, []string{cause(diagnose.FinalizerPending, stuck)}, causesOf(explain(t, reader(t, s), stuck)))
	}
}

// The look-alikes of the two cluster-wide reasons are in [TestClusterWideCauses].
func TestLookAlikesAreNotBlamed(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T, *scenario.Stage){
		"a dead webhook that fails open":       harmless(scenario.Webhook{More: "failurePolicy: Ignore"}),
		"a dead webhook for another resource":  harmless(scenario.Webhook{Resources: "secrets, configmaps/status"}),
		"a dead webhook for other operations":  harmless(scenario.Webhook{Operations: "CREATE, DELETE"}),
		"a dead webhook for other labels":      harmless(scenario.Webhook{More: "objectSelector: {matchLabels: {guarded: 'true'}}"}),
		"a dead webhook whose conditions fail": harmless(scenario.Webhook{More: "matchConditions: [{name: live, expression: '!has(object.metadata.deletionTimestamp)'}]"}),

		"a dead webhook for another namespace": func(t *testing.T, s *scenario.Stage) {
			scenario.NewStage(t, s.Kube).Webhook(scenario.Webhook{})
			onlyPending(t, s, s.Stuck("stuck", scenario.Finalizer))
		},
		"a dead webhook that a CRD's cleanup does not pass": func(t *testing.T, s *scenario.Stage) {
			c := scenario.InstanceHoldsCRD(s)
			s.Kube.Patch(t, c.Target, "{metadata: {labels: {stage: %s}}}", s.Namespace.Name)
			hook := s.Webhook(scenario.Webhook{Resources: "customresourcedefinitions", More: "objectSelector: {matchLabels: {stage: " + s.Namespace.Name + "}}"})
			s.AwaitRefusal(c.Target, hook.Name)
			expect(t, s, c.Target, c.Causes...)
		},
		"a webhook and a policy that allow the change": func(t *testing.T, s *scenario.Stage) {
			stuck, frozen := s.Stuck("stuck", scenario.Finalizer), s.Stuck("frozen", scenario.Finalizer)
			s.Webhook(scenario.Webhook{ClientConfig: s.Server("")})
			s.Policy("UPDATE", "object.metadata.name != 'frozen'", "it is frozen")
			s.AwaitRefusal(frozen, "it is frozen")
			onlyPending(t, s, stuck)
		},
		"a controller with a stopped twin": func(t *testing.T, s *scenario.Stage) {
			s.Controller("old-aws-load-balancer-controller", 0, false)
			running := s.Controller("aws-load-balancer-controller", 1, true)
			graph := onlyPending(t, s, s.Stuck("ingress", "ingress.k8s.aws/resources"))
			assert.Contains(t, graph.Causes[0].Evidence, "Its controller, "+running.String()+", is running.")
		},
		"a controller that runs out of sight": func(t *testing.T, s *scenario.Stage) {
			onlyPending(t, s, s.Stuck("balancer", "service.kubernetes.io/load-balancer-cleanup"))
		},
		"Hardware that exists, beside another paused Cluster": func(t *testing.T, s *scenario.Stage) {
			cluster, metal := s.Metal()
			s.Add("tinkerbell.org/v1alpha1", "Hardware", "slot-4", "", "")
			s.Add(cluster.Kind.APIVersion(), "Cluster", "other", "", "spec: {paused: true}")
			expect(t, s, cluster, cause(diagnose.FinalizerPending, metal))
		},
		"a namespace that is terminating, not gone": func(t *testing.T, s *scenario.Stage) {
			stuck := s.Stuck("stuck", scenario.Finalizer)
			s.Delete(s.Namespace)
			onlyPending(t, s, stuck)
		},
		"owners in a circle that does not block": func(t *testing.T, s *scenario.Stage) {
			owner := s.ConfigMap("owner")
			dependent := s.Delete(s.Add("v1", "ConfigMap", "dependent", scenario.OwnedBy(owner)+", finalizers: ["+scenario.Finalizer+"]", ""))
			s.Kube.Patch(t, owner, "{metadata: {%s}}", scenario.OwnedBy(dependent))
			expect(t, s, s.DeleteInForeground(owner), cause(diagnose.FinalizerPending, dependent))
		},
		"Pods that do not hold the claim": func(t *testing.T, s *scenario.Stage) {
			claim := s.Add("v1", "PersistentVolumeClaim", "data", "finalizers: ["+scenario.Finalizer+"]",
				"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
			node := s.Node("True")
			s.Pod("unscheduled", "", "data")
			s.Pod("other-claim", node.Name, "logs")
			scenario.NewStage(t, s.Kube).Pod("other-namespace", node.Name, "data")
			onlyPending(t, s, s.Delete(claim))
		},
		"a stopped Pod on an unreachable Node": func(t *testing.T, s *scenario.Stage) {
			pod := s.Kube.Patch(t, s.Pod("stopped", s.Node("Unknown").Name, ""), "{metadata: {finalizers: [%s]}}", scenario.Finalizer)
			s.Kube.DeleteWith(t, pod, metav1.DeleteOptions{GracePeriodSeconds: new(int64)})
			onlyPending(t, s, pod)
		},
	})
}
