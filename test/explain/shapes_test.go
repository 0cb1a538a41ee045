package explain

import (
	"net"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

const heldBy = "finalizers: [" + scenario.Finalizer + "]"

func TestOtherShapes(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T, *scenario.Stage){
		"an unknown controller, traced by its field manager": func(t *testing.T, s *scenario.Stage) {
			controller := s.Controller("gadget-operator", 0, false)
			stuck := s.Add("v1", "ConfigMap", "gadget", "", "data: {fields: tracked}")
			configMaps := s.Kube.Client.Metadata().Resource(stuck.Kind.GVR()).Namespace(stuck.Namespace)
			_, err := configMaps.Patch(t.Context(), stuck.Name, "application/merge-patch+json",
				[]byte(`{"metadata": {"finalizers": ["example.com/gadget"]}}`), metav1.PatchOptions{FieldManager: "gadget-operator"})
			require.NoError(t, err)
			graph := expect(t, s, s.Delete(stuck), cause(diagnose.ControllerUnavailable, controller))
			assert.Contains(t, graph.Causes[0].Remedy, "kubectl scale deployments.apps/gadget-operator --replicas=1")
		},
		"a pause two levels above the Machine's infrastructure": func(t *testing.T, s *scenario.Stage) {
			cluster, metal := s.Metal()
			s.Kube.Patch(t, cluster, "{metadata: {annotations: {cluster.x-k8s.io/paused: ''}}}")
			expect(t, s, metal, cause(diagnose.Paused, cluster))
		},
		"two dead webhooks on one closed port": func(t *testing.T, s *scenario.Stage) {
			closed := "{url: 'https://" + closedPort(t) + "/admit'}"
			stuck := s.Stuck("stuck", scenario.Finalizer)
			validating := s.Webhook(scenario.Webhook{ClientConfig: closed})
			mutating := s.Webhook(scenario.Webhook{ClientConfig: closed, Mutating: true})
			s.AwaitRefusal(stuck, mutating.Name)
			expect(t, s, stuck, cause(diagnose.AdmissionWebhookUnavailable, mutating), cause(diagnose.AdmissionWebhookUnavailable, validating))
		},
		"a refusal behind a dead webhook": func(t *testing.T, s *scenario.Stage) {
			stuck := s.Stuck("stuck", scenario.Finalizer)
			s.Policy("UPDATE", "false", "nothing changes")
			hook := s.Webhook(scenario.Webhook{Mutating: true})
			s.AwaitRefusal(stuck, hook.Name)
			expect(t, s, stuck, cause(diagnose.AdmissionWebhookUnavailable, hook), cause(diagnose.UpdateRejected, stuck))
		},
		"a dead webhook for the namespace itself": func(t *testing.T, s *scenario.Stage) {
			hook := s.Webhook(scenario.Webhook{Resources: "namespaces/finalize"})
			s.DeleteNamespace()
			expect(t, s, s.Namespace, cause(diagnose.AdmissionWebhookUnavailable, hook))
		},
		"a policy that denies the deletion of a namespace's contents": func(t *testing.T, s *scenario.Stage) {
			kept := s.ConfigMap("kept")
			s.Policy("DELETE", "oldObject.metadata.name != 'kept'", "it is kept")
			s.AwaitRefusal(kept, "it is kept")
			expect(t, s, s.DeleteNamespace(), cause(diagnose.UpdateRejected, kept))
		},
		"a schema that the stored object breaks": func(t *testing.T, s *scenario.Stage) {
			apiVersion, crd := s.Widgets()
			stuck := s.Delete(s.Add(apiVersion, "Widget", "old", heldBy, "spec: {size: 0}"))
			s.Kube.Patch(t, crd, `{spec: {versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object,
				x-kubernetes-validations: [{rule: self.spec.size > 0, message: size must be positive}],
				properties: {spec: {type: object, properties: {size: {type: integer}}}}}}}]}}`)
			s.AwaitRefusal(stuck, "size must be positive")
			graph := expect(t, s, stuck, cause(diagnose.UpdateRejected, stuck))
			assert.Contains(t, graph.Causes[0].Message, "size must be positive")
		},
		"a dead webhook keeps an owner from orphaning": func(t *testing.T, s *scenario.Stage) {
			owner := s.Add("v1", "Secret", "owner", heldBy, "")
			dependent := s.Add("v1", "ConfigMap", "survivor", scenario.OwnedBy(owner), "")
			hook := s.Webhook(scenario.Webhook{})
			s.AwaitRefusal(dependent, hook.Name)
			s.AwaitCollector()
			s.Kube.DeleteWith(t, owner, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)})
			s.Kube.Patch(t, owner, "{metadata: {finalizers: [orphan]}}")
			expect(t, s, owner, cause(diagnose.AdmissionWebhookUnavailable, hook))
		},
		"a volume whose claim is not being deleted": func(t *testing.T, s *scenario.Stage) {
			claim, volume := s.Claim("data")
			pod := s.Pod("postgres", s.Node("True").Name, claim.Name)
			inUse := expect(t, s, s.Delete(volume), cause(diagnose.InUse, pod)).Causes[0]
			assert.Contains(t, inUse.Remedy, "kubectl delete persistentvolumeclaims/data")
			assert.Contains(t, inUse.Forcing[0], "kubernetes.io/pv-protection can lose data")
		},
		"a name that a shell would act on": func(t *testing.T, s *scenario.Stage) {
			role := s.Delete(s.Add("rbac.authorization.k8s.io/v1", "Role", `it's "$(echo x)"; *`, heldBy, ""))
			remedy := onlyPending(t, s, role).Causes[0].Remedy
			pasted := testenv.Run(t, exec.CommandContext(t.Context(), "sh", "-c", `lastrites() { printf %s "$2"; }`+"\n"+remedy))
			assert.Equal(t, "roles.rbac.authorization.k8s.io/"+role.Name, pasted.Stdout, pasted.Stderr)
		},
		"a cycle with a stuck dependent": func(t *testing.T, s *scenario.Stage) {
			// One that is made after its owner's deletion would be a recreated dependent.
			leaf := s.Stuck("leaf", scenario.Finalizer)
			ring := s.Cycle("chicken", "egg")
			s.Kube.Patch(t, leaf, "{metadata: {%s}}", scenario.OwnedBy(ring[1]))
			graph := expect(t, s, ring[0], cause(diagnose.OwnershipCycle, ring[0]), cause(diagnose.FinalizerPending, leaf))
			assert.Equal(t, "leaf", graph.LeavesFirst()[0].Object.Name)
			assert.Contains(t, tree(t, graph), "owns ConfigMap chicken (see above)")
		},
		"the evidence and cost of a pending finalizer": func(t *testing.T, s *scenario.Stage) {
			apiVersion, _ := s.Widgets()
			stuck := s.Delete(s.Add(apiVersion, "Widget", "loud", heldBy, `status: {conditions: [{type: Ready, status: "False", reason: Denied}]}`))
			s.Add("v1", "Secret", "state", scenario.OwnedBy(stuck), "")
			s.Add("v1", "Event", "loud.1", "", `type: Warning, reason: Failed, message: "no route\e[2J",
				involvedObject: {namespace: `+stuck.Namespace+`, name: loud, uid: `+string(stuck.UID)+`}`)
			text := tree(t, onlyPending(t, s, stuck))
			assert.Contains(t, text, "Condition Ready=False: Denied")
			assert.Contains(t, text, `Event Failed: no route\x1b[2J`)
			assert.Contains(t, text, "The field manager lastrites set "+scenario.Finalizer)
			assert.Contains(t, text, "Garbage collection then takes Secret state.")
		},
	})
}

// closedPort refuses connections. It is the near end of one, so nothing else can take it.
func closedPort(t *testing.T) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	connection, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { connection.Close() })
	return connection.LocalAddr().String()
}

// reader is a user who may read everything, and change nothing.
func reader(t *testing.T, s *scenario.Stage) *testenv.Cluster {
	name := testenv.Unique("user")
	s.Kube.Create(t, `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %[1]s},
  rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s},
  roleRef: {kind: ClusterRole, name: %[1]s}, subjects: [{kind: User, name: %[1]s}]}`, name)
	user := s.Kube.As(t, name)
	testenv.Eventually(t, func(ct *assert.CollectT) {
		_, err := user.Client.Get(t.Context(), kube.Kind{Version: "v1", Resource: "configmaps", Namespaced: true}, s.Namespace.Name, "none")
		assert.ErrorIs(ct, err, kube.ErrNotFound)
	})
	return user
}

func TestLimitedRights(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T, *scenario.Stage){
		"a dead Service is proved by reading": func(t *testing.T, s *scenario.Stage) {
			user := reader(t, s)
			c := scenario.DeadWebhook(s)
			assert.Equal(t, c.Causes, causesOf(explain(t, user, c.Target)))
		},
		"a policy is evaluated without a dry run": func(t *testing.T, s *scenario.Stage) {
			c := scenario.PolicyRefuses(s)
			assert.Equal(t, c.Causes, causesOf(explain(t, reader(t, s), c.Target)))
		},
		"a webhook that cannot be tested is a warning": func(t *testing.T, s *scenario.Stage) {
			c := scenario.WebhookRefuses(s)
			graph := explain(t, reader(t, s), c.Target)
			assert.Equal(t, []string{cause(diagnose.FinalizerPending, c.Target)}, causesOf(graph))
			assert.Contains(t, graph.Warnings, "could not test the webhook "+c.Bystanders[0].Name+".example.com: no dry run: forbidden")
		},
	})
}
