package explain

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

// onlyPending expects that nothing but the object's own finalizer is blamed.
func onlyPending(t *testing.T, s *scenario.Stage, object *kube.Object) *diagnose.Graph {
	t.Helper()
	return expect(t, s, object, cause(diagnose.FinalizerPending, object))
}

// harmless checks that the API server, by a dry run, and our reading of a dead
// webhook's configuration agree that it does not apply.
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
		"a dead webhook that fails open":      harmless(scenario.Webhook{More: "failurePolicy: Ignore"}),
		"a dead webhook for another resource": harmless(scenario.Webhook{Resources: "secrets, configmaps/status"}),
		"a dead webhook for other operations": harmless(scenario.Webhook{Operations: "CREATE, DELETE"}),
		"a dead webhook for other labels":     harmless(scenario.Webhook{More: "objectSelector: {matchLabels: {guarded: 'true'}}"}),
		"a dead webhook whose conditions fail": harmless(scenario.Webhook{
			More: "matchConditions: [{name: live, expression: '!has(object.metadata.deletionTimestamp)'}]",
		}),

		"a dead webhook for another namespace": func(t *testing.T, s *scenario.Stage) {
			scenario.NewStage(t, s.Kube).Webhook(scenario.Webhook{})
			onlyPending(t, s, s.Stuck("stuck", scenario.Finalizer))
		},
		"a dead webhook that a CRD's cleanup does not pass": func(t *testing.T, s *scenario.Stage) {
			c := scenario.InstanceHoldsCRD(s)
			s.Kube.Patch(t, c.Target, "{metadata: {labels: {stage: %s}}}", s.Namespace.Name)
			selector := "objectSelector: {matchLabels: {stage: " + s.Namespace.Name + "}}"
			hook := s.Webhook(scenario.Webhook{Resources: "customresourcedefinitions", More: selector})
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
	})
}
