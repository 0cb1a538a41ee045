package diagnose_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
)

const pendingStuck = "FinalizerPending ConfigMap/stuck"

func TestControllers(t *testing.T) {
	each(t, map[string]func(*testing.T, *cluster){
		"no workload looks like it": func(t *testing.T, c *cluster) {
			c.controller("web", 1, 1)
			cause := c.expect(c.configMap("stuck", stuckOn(abandoned)), "ControllerMissing ConfigMap/stuck").Causes[0]
			assert.Equal(t, diagnose.Abandoned, cause.Handling)
			assert.Contains(t, cause.Remedy, "lastrites resolve configmaps/stuck --strip --namespace=shop")
		},
		"a failed list proves none missing": func(t *testing.T, c *cluster) {
			c.forbid("Deployment")
			graph := c.expect(c.configMap("stuck", stuckOn(abandoned)), pendingStuck)
			assert.Contains(t, graph.Warnings, "could not look for controllers among the cluster's workloads: forbidden")
		},
		"a protected finalizer is offered no strip": func(t *testing.T, c *cluster) {
			graph := c.expect(c.configMap("stuck", stuckOn("ceph.rook.io/disaster-protection")), "ControllerMissing ConfigMap/stuck")
			assert.NotContains(t, graph.Causes[0].Remedy, "--strip")
		},
		"one with no ready replica, and a second finalizer": func(t *testing.T, c *cluster) {
			c.add("apps/v1", "Deployment", "ack-s3-controller", "", `status: {conditions: [{type: Available, status: "False", reason: Down}]}`)
			stuck := c.add("s3.services.k8s.aws/v1alpha1", "Bucket", "stuck", stuckOn("finalizers.s3.services.k8s.aws/Bucket", unknown), "")
			graph := c.expect(stuck, "ControllerUnavailable Deployment/ack-s3-controller", "FinalizerPending Bucket/stuck")
			assert.Contains(t, graph.Causes[0].Evidence, "Condition Available=False: Down")
		},
		"one that is scaled to zero has one live way out, and says what it destroys": func(t *testing.T, c *cluster) {
			c.controller("istio-operator", 0, 1)
			stuck := c.configMap("mesh", stuckOn("istio-finalizer.install.istio.io"))
			remedy := strings.Split(c.expect(stuck, "ControllerUnavailable Deployment/istio-operator").Causes[0].Remedy, "\n")
			assert.Contains(t, remedy[0], "destroys Istio's control plane")
			assert.Equal(t, []string{
				"kubectl scale deployments.apps/istio-operator --replicas=1 --namespace=shop",
				"# lastrites resolve configmaps/mesh --strip --namespace=shop",
			}, remedy[1:])
		},
		"a stopped twin is not blamed": func(t *testing.T, c *cluster) {
			c.controller("old-aws-load-balancer-controller", 0, 0)
			running := c.controller("aws-load-balancer-controller", 1, 1)
			graph := c.expect(c.configMap("stuck", stuckOn("ingress.k8s.aws/resources")), pendingStuck)
			assert.Contains(t, graph.Causes[0].Evidence, "Its controller, "+running.String()+", is running.")
		},
		"one that runs out of sight is not missing": func(_ *testing.T, c *cluster) {
			c.expect(c.configMap("stuck", stuckOn("service.kubernetes.io/load-balancer-cleanup")), pendingStuck)
		},
		"an unknown one is traced by its field manager, which is no pattern": func(_ *testing.T, c *cluster) {
			c.controller("gadget-operator", 0, 0)
			const fields = `, managedFields: [{manager: %q, fieldsV1: {"f:metadata": {"f:finalizers": {'v:"example.com/cleanup"': {}}}}}]`
			c.expect(c.configMap("stuck", stuckOn(unknown)+fmt.Sprintf(fields, "gadget")), "ControllerUnavailable Deployment/gadget-operator")
			c.expect(c.configMap("stuck", stuckOn(unknown)+fmt.Sprintf(fields, "gad*")), pendingStuck)
		},
		"a provider is known by its service or its package": func(t *testing.T, c *cluster) {
			c.controller("provider-aws-s3-0a1b2c3d4e5f", 1, 1)
			stuck := c.add("rds.aws.upbound.io/v1", "Instance", "orders", stuckOn("finalizer.managedresource.crossplane.io"), "")
			c.expect(stuck, "ControllerMissing Instance/orders")

			revision := ownedBy(c.add("rbac.authorization.k8s.io/v1", "ClusterRole", "revision", "", ""), "controller")
			c.add("apiextensions.k8s.io/v1", "CustomResourceDefinition", "instances.rds.aws.upbound.io", revision, "")
			c.add("apps/v1", "Deployment", "databases", revision, "")
			assert.Contains(t, c.expect(stuck, "ControllerUnavailable Deployment/databases").Causes[0].Remedy, "cannot be undone")
		},
	})
}

// metal is a deleted TinkerbellMachine of the Cluster "edge", which names the Hardware "slot-4".
func (c *cluster) metal() *kube.Object {
	c.controller("capt-controller-manager", 1, 1)
	c.add("cluster.x-k8s.io/v1beta1", "Cluster", "edge", "", "spec: {paused: false}")
	c.add("tinkerbell.org/v1alpha1", "Hardware", "slot-5", "", "")
	return c.add("infrastructure.cluster.x-k8s.io/v1beta1", "TinkerbellMachine", "metal",
		stuckOn("tinkerbellmachine.infrastructure.cluster.x-k8s.io")+", labels: {cluster.x-k8s.io/cluster-name: edge}",
		"spec: {hardwareName: slot-4}")
}

func TestReferencesAndHolds(t *testing.T) {
	each(t, map[string]func(*testing.T, *cluster){
		"what is missing is restored only where that is possible": func(t *testing.T, c *cluster) {
			metal := c.metal()
			assert.Contains(t, c.expect(metal, "ReferenceMissing Hardware/slot-4").Causes[0].Remedy, "Restore the Hardware")
			c.enter("shop", deleted)
			assert.NotContains(t, c.expect(metal, "ReferenceMissing Hardware/slot-4").Causes[0].Remedy, "Restore")
		},
		"what cannot be read is not missing": func(t *testing.T, c *cluster) {
			c.forbid("Hardware")
			graph := c.expect(c.metal(), "FinalizerPending TinkerbellMachine/metal")
			assert.Contains(t, graph.Warnings, "could not look for Hardware slot-4: forbidden")
		},
		"Hardware that exists, beside another paused Cluster": func(_ *testing.T, c *cluster) {
			c.add("tinkerbell.org/v1alpha1", "Hardware", "slot-4", "", "")
			c.add("cluster.x-k8s.io/v1beta1", "Cluster", "other", "", "spec: {paused: true}")
			c.expect(c.metal(), "FinalizerPending TinkerbellMachine/metal")
		},
		"a paused Cluster hides what its finalizers lack": func(t *testing.T, c *cluster) {
			metal := c.metal()
			c.add("cluster.x-k8s.io/v1beta1", "Cluster", "edge", "", "spec: {paused: true}")
			assert.Contains(t, c.expect(metal, "Paused Cluster/edge").Causes[0].Remedy, `{"spec":{"paused":false}}`)
		},
		"a hold on the namespace": func(t *testing.T, c *cluster) {
			c.enter("shop", "annotations: {lastrites.dev/hold: audit}")
			cause := c.expect(c.configMap("stuck", stuckOn(abandoned)), "Paused Namespace/shop").Causes[0]
			assert.Equal(t, diagnose.Stays, cause.Handling)
		},
		"a namespace that is gone": func(t *testing.T, c *cluster) {
			c.namespace = "removed"
			assert.Contains(t, c.expect(c.configMap("stuck", stuckOn(abandoned)), "NamespaceGone ConfigMap/stuck").Causes[0].Remedy, "--repair")
			assert.Contains(t, c.expect(c.configMap("live", ""), "NamespaceGone ConfigMap/live").Causes[0].Remedy, "kubectl delete")
		},
		"a namespace that is terminating, or unreadable, is not gone": func(_ *testing.T, c *cluster) {
			c.enter("shop", deleted)
			c.expect(c.configMap("stuck", stuckOn(unknown)), pendingStuck)
			c.forbid("Namespace")
			c.expect(c.configMap("stuck", stuckOn(unknown)), pendingStuck)
		},
	})
}

func (c *cluster) pod(name, metadata, node, claim string) *kube.Object {
	spec := fmt.Sprintf("spec: {nodeName: %q, volumes: [{persistentVolumeClaim: {claimName: %q}}]}", node, claim)
	return c.add("v1", "Pod", name, metadata, spec)
}

const stopping = deleted + ", deletionGracePeriodSeconds: 30"

func TestPodsAndUsers(t *testing.T) {
	each(t, map[string]func(*testing.T, *cluster){
		"a claim is held only by a scheduled Pod of its namespace": func(_ *testing.T, c *cluster) {
			c.enter("other", "")
			c.pod("elsewhere", "", "one", "data")
			c.enter("shop", "")
			c.pod("unscheduled", "", "", "data")
			c.pod("logger", "", "one", "logs")
			claim := c.add("v1", "PersistentVolumeClaim", "data", stuckOn("kubernetes.io/pvc-protection"), "")
			c.expect(claim, "FinalizerPending PersistentVolumeClaim/data")
			c.pod("postgres", "", "one", "data")
			c.expect(claim, "InUse Pod/postgres")
		},
		"a volume is held by its claim, or by that claim's Pod": func(t *testing.T, c *cluster) {
			c.add("v1", "PersistentVolumeClaim", "data", "finalizers: [kubernetes.io/pvc-protection]", "spec: {volumeName: disk}")
			volume := c.add("v1", "PersistentVolume", "disk", stuckOn("kubernetes.io/pv-protection"),
				"spec: {claimRef: {namespace: shop, name: data, uid: PersistentVolumeClaim/shop/data}}, status: {phase: Bound}")
			c.expect(volume, "InUse PersistentVolumeClaim/data")
			c.pod("postgres", "", "one", "data")
			cause := c.expect(volume, "InUse Pod/postgres").Causes[0]
			assert.Contains(t, cause.Remedy, "kubectl delete persistentvolumeclaims/data")
			assert.Contains(t, cause.Forcing[0], "kubernetes.io/pv-protection can lose data")
		},
		"a drain names the budget in its way, and offers no way round it": func(t *testing.T, c *cluster) {
			c.pod("ledger-0", "labels: {app: ledger}", "one", "")
			c.add("policy/v1", "PodDisruptionBudget", "ledger", "", "spec: {selector: {matchLabels: {app: ledger}}}")
			c.add("policy/v1", "PodDisruptionBudget", "web", "", "spec: {selector: {matchLabels: {app: web}}}")
			graph := c.expect(c.node("one", "True", stuckOn(abandoned)), "InUse Pod/ledger-0", "ControllerMissing Node/one")
			assert.Contains(t, graph.Causes[0].Message, "shop/ledger allows no eviction")
			assert.NotContains(t, graph.Causes[0].Message, "shop/web")
			for _, cause := range graph.Causes {
				assert.NotRegexp(t, "--strip|kubectl delete", cause.Remedy)
				assert.Contains(t, cause.Forcing, "Garbage collection then takes Pod ledger-0.")
			}
		},
		"users that cannot be listed rule out a strip": func(t *testing.T, c *cluster) {
			c.forbid("Pod")
			graph := c.expect(c.node("one", "True", stuckOn(abandoned)), "ControllerMissing Node/one")
			assert.NotContains(t, graph.Causes[0].Remedy, "--strip")
			assert.True(t, graph.Roots[0].Incomplete)
		},
		"a Pod waits for a Node that is gone, unreachable or slow": func(t *testing.T, c *cluster) {
			pod := c.pod("db", stopping+", finalizers: [batch.kubernetes.io/job-tracking]", "one", "")
			assert.Contains(t, c.expect(pod, "NodeUnreachable Node/one").Causes[0].Message, "no longer exists")
			c.node("one", "Unknown", "")
			assert.Contains(t, c.expect(pod, "NodeUnreachable Node/one").Causes[0].Remedy, "\n# kubectl taint node one")
			c.node("one", "True", "")
			assert.Contains(t, c.expect(pod, "PodNotStopping Pod/db").Causes[0].Message, "grace period is over")
			c.warn(pod, "FailedKillPod", "the network plugin was refused")
			assert.Contains(t, c.expect(pod, "PodNotStopping Pod/db").Causes[0].Message, "FailedKillPod")
			c.forbid("Node")
			c.expect(pod, "FinalizerPending Pod/db")
		},
		"a Pod within its grace period": func(t *testing.T, c *cluster) {
			c.node("one", "True", "")
			pod := c.pod("db", `deletionTimestamp: "2030-01-01T12:00:01Z", deletionGracePeriodSeconds: 30`, "one", "")
			assert.Equal(t, "It is still within its grace period.", c.expect(pod, "FinalizerPending Pod/db").Causes[0].Message)
		},
		"a stopped Pod no longer waits for its Node": func(_ *testing.T, c *cluster) {
			c.node("one", "Unknown", "")
			c.expect(c.pod("db", stuckOn(unknown)+", deletionGracePeriodSeconds: 0", "one", ""), "FinalizerPending Pod/db")
		},
	})
}

// webhook covers updates of ConfigMaps, unless more says otherwise. Its Service does not exist.
func (c *cluster) webhook(more string) {
	if !strings.Contains(more, "rules:") {
		more = rule("UPDATE", "configmaps") + ", " + more
	}
	c.add("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "checks", "",
		"webhooks: [{name: check.example.com, clientConfig: {service: {namespace: shop, name: checks}}, "+more+"}]")
}

func rule(operations, resources string) string {
	return fmt.Sprintf(`rules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [%s], resources: [%s]}]`, operations, resources)
}

func (c *cluster) answer(err error) { c.admit = func(kube.Write) error { return err } }

func TestOnlyAWebhookThatAppliesIsBlamed(t *testing.T) {
	const dead = "AdmissionWebhookUnavailable ValidatingWebhookConfiguration/checks"
	for more, cause := range map[string]string{
		"":                      dead,
		rule(`"*"`, `"*/*"`):    dead,
		"failurePolicy: Ignore": pendingStuck,
		rule("UPDATE", "secrets, configmaps/status"):                                      pendingStuck,
		rule("CREATE, DELETE", "configmaps"):                                              pendingStuck,
		"objectSelector: {matchLabels: {guarded: 'true'}}":                                pendingStuck,
		"namespaceSelector: {matchLabels: {team: other}}":                                 pendingStuck,
		"matchConditions: [{expression: '!has(object.metadata.deletionTimestamp)'}]":      pendingStuck,
		"matchConditions: [{expression: '!has(object.metadata.finalizers)'}]":             dead,
		`matchConditions: [{expression: 'request.userInfo.username != "administrator"'}]`: pendingStuck,
	} {
		t.Run(more, func(t *testing.T) {
			c := newCluster(t)
			c.answer(errForbidden)
			c.webhook(more)
			c.expect(c.configMap("stuck", stuckOn(unknown)), cause)
		})
	}
}

func TestAdmission(t *testing.T) {
	const dead = "AdmissionWebhookUnavailable ValidatingWebhookConfiguration/checks"
	each(t, map[string]func(*testing.T, *cluster){
		"a dry run that passes clears a webhook": func(_ *testing.T, c *cluster) {
			c.webhook("")
			c.expect(c.configMap("stuck", stuckOn(unknown)), pendingStuck)
		},
		"a dead webhook says what a repair has to let through": func(t *testing.T, c *cluster) {
			c.webhook("")
			c.answer(errors.New(`Internal error occurred: failed calling webhook "check.example.com": EOF`))
			stuck := c.configMap("stuck", stuckOn(unknown))
			cause := c.expect(stuck, dead).Causes[0]
			assert.Equal(t, "checks", cause.Broken.Name)
			assert.Equal(t, []diagnose.BlockedCall{{Webhook: "check.example.com", Operation: "UPDATE", Objects: []*kube.Object{stuck}}}, cause.Calls)
		},
		"a refusal that poses as a dead webhook is not bypassed": func(t *testing.T, c *cluster) {
			c.webhook("")
			c.answer(errors.New(`admission webhook "check.example.com" denied the request: ` +
				`Internal error occurred: failed calling webhook "check.example.com"`))
			graph := c.expect(c.configMap("stuck", stuckOn(unknown)), "UpdateRejected ConfigMap/stuck")
			assert.NotContains(t, graph.Causes[0].Remedy, "--repair")
		},
		"a policy is evaluated without a dry run, and listed before what a repair could clear": func(t *testing.T, c *cluster) {
			const admission = "admissionregistration.k8s.io/v1"
			c.add(admission, "ValidatingAdmissionPolicyBinding", "audit", "", "spec: {policyName: audit, validationActions: [Deny]}")
			c.add(admission, "ValidatingAdmissionPolicy", "audit", "", `spec: {validations: [{expression: variables.kept, message: not yet}],
				variables: [{name: kept, expression: "has(object.metadata.finalizers)"}]}`)
			c.webhook("")
			c.answer(errForbidden)
			graph := c.expect(c.configMap("stuck", stuckOn(unknown)), "UpdateRejected ConfigMap/stuck", dead)
			assert.Contains(t, graph.Causes[0].Message, "denies it: not yet")
		},
		"a webhook on its dependents stops an owner's orphaning, and not its other finalizers": func(_ *testing.T, c *cluster) {
			owner := c.add("v1", "Secret", "owner", stuckOn("orphan", unknown), "")
			c.configMap("survivor", ownedBy(owner, "controller"))
			c.webhook("")
			c.answer(errForbidden)
			c.expect(owner, dead, "FinalizerPending Secret/owner")
		},
	})
}

// widgets defines a kind that is served as v2 and v1, and converted by a webhook.
func (c *cluster) widgets() kube.Served {
	c.add("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com", "",
		"spec: {versions: [{name: v1}, {name: v2, storage: true}], conversion: {strategy: Webhook}}")
	kind := c.serve("example.com/v2", "Widget")
	kind.Versions = []string{"v2", "v1"}
	return *kind
}

func TestExtensionsOfTheAPI(t *testing.T) {
	const unconverted = "ConversionWebhookUnavailable CustomResourceDefinition/widgets.example.com"
	errConversion := errors.New("conversion webhook for example.com/v1, Kind=Widget failed")
	each(t, map[string]func(*testing.T, *cluster){
		"an object that can be read only as it is stored": func(t *testing.T, c *cluster) {
			c.widgets()
			c.add("example.com/v2", "Widget", "old", stuckOn(unknown), "")
			c.fail = func(verb string, kind kube.Kind) error {
				if kind.Version == "v2" && verb != "probe" {
					return errConversion
				}
				return nil
			}
			graph := c.expect(c.enter("shop", deleted), unconverted)
			assert.Equal(t, "old", graph.Causes[0].Blocks[0].Name)
		},
		"a cache that cannot fill holds an empty namespace, and one that is starting does not": func(_ *testing.T, c *cluster) {
			c.widgets()
			var listing error
			lists := 0
			c.fail = func(verb string, kind kube.Kind) error {
				if kind.Kind != "Widget" {
					return nil
				}
				if verb == "probe" {
					return apierrors.NewTooManyRequests("storage is (re)initializing", 1)
				}
				// The first list is of the empty namespace.
				lists++
				if lists == 1 || kind.Version == "v1" {
					return nil
				}
				return listing
			}
			c.expect(c.enter("shop", deleted), "FinalizerPending Namespace/shop")
			lists = 0
			listing = errConversion
			c.expect(c.enter("shop", deleted), unconverted)
		},
		"an APIService is deleted only if its Service is gone": func(t *testing.T, c *cluster) {
			const silent = "APIServiceUnavailable APIService/v1.metrics.example.com"
			c.discovery.Failed = map[schema.GroupVersion]error{{Group: "metrics.example.com", Version: "v1"}: errors.New("stale")}
			api := c.add("apiregistration.k8s.io/v1", "APIService", "v1.metrics.example.com", "",
				"spec: {service: {namespace: shop, name: adapter}}")
			c.expect(c.configMap("stuck", stuckOn(unknown)), pendingStuck)

			empty := c.enter("empty", deleted)
			assert.Equal(t, api.UID, c.expect(empty, silent).Causes[0].Broken.UID)
			c.forbid("Service")
			assert.Nil(t, c.expect(empty, silent).Causes[0].Broken)
			c.fail = nil
			c.namespace = "shop"
			c.add("v1", "Service", "adapter", "", "")
			down := c.expect(empty, silent).Causes[0]
			assert.Nil(t, down.Broken)
			assert.NotContains(t, down.Remedy, "--repair")
		},
	})
}
