package preview_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/preview"
)

const needsLogin = "spec: {secretRef: {name: login}}"

// webhook covers one operation on a resource, and is served by the Service and the workload "hooks" of a namespace.
func (w *world) webhook(namespace, operation, resource string) (server, configuration *kube.Object) {
	server = w.workload(namespace + "/hooks")
	pod := w.add("Pod "+namespace+"/hooks-0", ownedBy(server), "")
	w.add("Service "+namespace+"/hooks", "", "spec: {selector: {app: hooks}}")
	w.add("EndpointSlice "+namespace+"/hooks-a", "labels: {kubernetes.io/service-name: hooks}",
		fmt.Sprintf("endpoints: [{targetRef: {uid: %s}}]", pod.UID))
	return server, w.add("ValidatingWebhookConfiguration checks", "", fmt.Sprintf(`webhooks: [{name: check.example.com,
		clientConfig: {service: {namespace: %s, name: hooks}},
		rules: [{operations: [%s], apiGroups: ["*"], apiVersions: ["*"], resources: [%s]}]}]`, namespace, operation, resource))
}

func TestWhatSticksInANamespaceAndTheOrderThatAvoidsIt(t *testing.T) {
	for name, test := range map[string]struct {
		arrange                func(*world)
		atOnce, order, inOrder string
	}{
		"all that it needs stays": {func(w *world) {
			w.controller("ops/widgets")
			w.add("Widget shop/a", operated, "")
		}, "", "a > shop", ""},
		"its credentials go": {func(w *world) {
			w.controller("ops/widgets")
			w.add("Secret shop/login", "", "")
			w.add("Widget shop/a", operated, needsLogin)
		}, "a:ReferenceMissing", "a > login > shop", ""},
		"its credentials are gone already": {func(w *world) {
			w.controller("ops/widgets")
			w.add("Widget shop/a", operated, needsLogin)
		}, "a:ReferenceMissing", "a > shop", "a:ReferenceMissing"},
		"a controller that the catalog knows goes": {func(w *world) {
			w.controller("shop/kustomize-controller")
			w.add("Kustomization shop/a", "finalizers: [finalizers.fluxcd.io]", "spec: {}")
		}, "a:ControllerMissing", "a > kustomize-controller > shop", ""},
		"a controller that only its field manager names goes": {func(w *world) {
			w.controller("shop/widgets")
			w.add("Widget shop/a", operated, "")
		}, "a:FinalizerPending", "a > widgets > shop", ""},
		"the controller's only binding goes": {func(w *world) {
			w.workload("ops/widgets")
			w.bind("RoleBinding shop/rights", "ops/widgets")
			w.add("Widget shop/a", operated, "")
		}, "a:ControllerForbidden", "a > rights > shop", ""},
		"one of the controller's bindings goes": {func(w *world) {
			w.controller("ops/widgets")
			w.bind("RoleBinding shop/rights", "ops/widgets")
			w.add("Widget shop/a", operated, "")
		}, "", "a > rights > shop", ""},
		"the webhook on its finalizer's removal goes": {func(w *world) {
			w.controller("ops/widgets")
			w.webhook("shop", "UPDATE", "widgets")
			w.add("Widget shop/a", operated, "")
		}, "a:AdmissionWebhookUnavailable", "a > hooks hooks > shop", ""},
		"the webhook on the deletion of an object with no finalizer goes": {func(w *world) {
			w.webhook("shop", "DELETE", "configmaps")
			w.add("ConfigMap shop/a", "", "")
		}, "a:AdmissionWebhookUnavailable", "a > hooks hooks > shop", ""},
		"a webhook elsewhere stays": {func(w *world) {
			w.webhook("ops", "DELETE", "configmaps")
			w.add("ConfigMap shop/a", "", "")
		}, "", "shop", ""},
		"the server of an aggregated API goes": {func(w *world) {
			w.webhook("shop", "CREATE", "pods")
			w.add("APIService v1.metrics.example.com", "", "spec: {service: {namespace: shop, name: hooks}}")
		}, "shop:APIServiceUnavailable", "shop", "shop:APIServiceUnavailable"},
		"a Pod on a dead Node keeps the rest from being deleted": {func(w *world) {
			w.add("Node dead", "", `status: {conditions: [{type: Ready, status: Unknown}]}`)
			w.add("Pod shop/db", "", "spec: {nodeName: dead}")
			w.add("Kustomization shop/a", "finalizers: [finalizers.fluxcd.io]", "spec: {}")
		}, "db:NodeUnreachable", "a > shop", "a:ControllerMissing db:NodeUnreachable"},
		"a Pod on a ready Node lets go of its claim": {func(w *world) {
			w.add("Node fine", "", `status: {conditions: [{type: Ready, status: "True"}]}`)
			w.add("Pod shop/db", "", "spec: {nodeName: fine, volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}")
			w.add("PersistentVolumeClaim shop/data", "finalizers: [kubernetes.io/pvc-protection]", "")
		}, "", "shop", ""},
		"the credential guard keeps the credentials": {func(w *world) {
			w.controller("ops/widgets")
			w.add("Secret shop/login", `finalizers: [lastrites.dev/credential-guard], annotations: {lastrites.dev/needed-by:
				'[{"group": "example.com", "kind": "Widget", "name": "a", "finalizer": "example.com/cleanup"}]'}`, "")
			w.add("Widget shop/a", operated, needsLogin)
		}, "", "a > login > shop", ""},
		"an owner would make it again": {func(w *world) {
			w.controller("ops/widgets")
			w.add("Widget shop/a", operated+", "+ownedBy(w.add("Widget shop/owner", "", "")), "spec: {widgetRef: {name: owner}}")
		}, "", "owner > a > shop", ""},
		"its credentials are its sibling": {func(w *world) {
			w.controller("ops/widgets")
			owner := w.add("Widget shop/owner", ownedBy(w.add("Widget shop/top", "", "")), "")
			w.add("Secret shop/login", ownedBy(owner), "")
			w.add("ConfigMap shop/notes", ownedBy(owner), "")
			w.add("Widget shop/a", operated+", "+ownedBy(owner), needsLogin)
		}, "a:ReferenceMissing", "top! > owner! > a > notes login > shop", ""},
		"its Namespace owns it": {func(w *world) {
			w.controller("ops/widgets")
			w.add("Secret shop/login", "", "")
			w.add("Widget shop/a", operated+", "+ownedBy(w.shop), needsLogin)
		}, "a:ReferenceMissing", "a > login > shop", ""},
		"two name each other": {func(w *world) {
			w.controller("ops/widgets")
			w.add("Secret shop/login", "", "")
			w.add("Widget shop/a", operated, "spec: {widgetRef: {name: b}, secretRef: {name: login}}")
			w.add("Widget shop/b", operated, "spec: {widgetRef: {name: a}}")
		}, "a:ReferenceMissing a:ReferenceMissing", "a b > login > shop", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			test.arrange(w)
			p := w.preview(w.shop)
			assert.Equal(t, test.atOnce, stuckOf(p.AtOnce), "at once")
			assert.Equal(t, test.order, orderOf(p))
			assert.Equal(t, test.inOrder, stuckOf(p.InOrder), "in order")
			assert.Empty(t, p.AtOnce.Unknown)
		})
	}
}

func TestWhatCannotBeSeenIsNeverSaidToFinish(t *testing.T) {
	w := newWorld(t)
	unknown := w.add("Widget prod/a", "finalizers: [example.com/cleanup]", "")
	assert.Len(t, w.preview(unknown).AtOnce.Unknown, 1)

	w.forbid("configmaps")
	p := w.preview(w.shop)
	assert.Len(t, p.AtOnce.Unknown, 2, "it may take more, and it may wait for more")
	assert.Len(t, p.Unlisted, 1)
	assert.Contains(t, warningsOf(p), "could not list configmaps: forbidden")
}

func TestAnOwnerWhoseDependentsCannotAllBeSeenIsNeitherClearedNorOrphaned(t *testing.T) {
	for _, name := range []string{"Widget shop/owner", "ClusterRole owner"} {
		w := newWorld(t)
		w.controller("ops/widgets")
		owner := w.add(name, "", "")
		w.add("Secret shop/login", ownedBy(owner), "")
		w.add("Widget shop/a", operated+", "+ownedBy(owner), needsLogin)
		assert.Equal(t, "owner! > a > login", orderOf(w.preview(owner)))

		w.forbid("persistentvolumeclaims")
		p := w.preview(owner)
		assert.Len(t, p.AtOnce.Unknown, 1, name)
		assert.NotEmpty(t, p.Unlisted, name)
		assert.NotContains(t, orderOf(p), "!", name)
	}
}

func TestAClaimIsLeftToTheControllerOfItsOwner(t *testing.T) {
	w := newWorld(t)
	w.controller("ops/widgets")
	owner := w.add("Widget shop/owner", operated, "")
	w.add("Secret shop/login", ownedBy(owner), "")
	w.add("Widget shop/a", operated+", "+ownedBy(owner), needsLogin)
	w.add("PersistentVolumeClaim shop/data", ownedBy(owner), "")
	p := w.preview(owner)
	assert.Equal(t, "owner > a > login", orderOf(p))
	assert.Equal(t, "a:ReferenceMissing", stuckOf(p.InOrder))
	assert.Equal(t, "owner! > a > data login > shop", orderOf(w.preview(w.shop)), "a namespace takes it in any case")
}

func TestAHelmReleaseWhoseRecordCannotBeReadIsNotCleared(t *testing.T) {
	w := newWorld(t)
	w.controller("ops/helm-controller")
	app := w.add("HelmRelease shop/app", "finalizers: [finalizers.fluxcd.io]",
		"spec: {}, status: {storageNamespace: prod, history: [{name: web, version: 1}]}")
	assert.Empty(t, w.preview(app).Unlisted, "there is no release")

	w.release("prod", 1, documentOf(w.add("ConfigMap prod/far", "", "")))
	w.forbid("prod/secrets")
	p := w.preview(app)
	assert.Len(t, p.Unlisted, 1)
	assert.Len(t, p.AtOnce.Unknown, 1)
}

func TestHoldsAreReadInAnyNumberOfNamespacesThatMayNotBeListed(t *testing.T) {
	w := newWorld(t)
	var widgets []*kube.Object
	for i := range 60 {
		w.add(fmt.Sprint("Namespace n", i), map[int]string{59: "annotations: {lastrites.dev/hold: audit}"}[i], "")
		widgets = append(widgets, w.add(fmt.Sprintf("Widget n%d/a", i), "", ""))
	}
	w.Fail = func(request *http.Request) error {
		if strings.HasSuffix(request.URL.Path, "/namespaces") {
			return forbidden("namespaces")
		}
		return nil
	}
	kept := w.read().Spare(widgets, nil)
	require.Len(t, kept, 1)
	assert.Contains(t, kept[0].Why, "lastrites.dev/hold")
}

func TestAClaimGoesOnlyIfItsUserIsOnItsWayOut(t *testing.T) {
	const stopping = `deletionTimestamp: "2999-01-01T00:00:00Z", deletionGracePeriodSeconds: 30, finalizers: [orphan]`
	for _, test := range []struct{ metadata, ready, stuck string }{
		{"", "True", "data:InUse"}, {stopping, "True", ""}, {stopping, "Unknown", "db:NodeUnreachable"},
	} {
		w := newWorld(t)
		w.add("Node one", "", fmt.Sprintf("status: {conditions: [{type: Ready, status: %q}]}", test.ready))
		w.add("Pod shop/db", test.metadata, "spec: {nodeName: one, volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}")
		p := w.preview(w.add("PersistentVolumeClaim shop/data", "finalizers: [kubernetes.io/pvc-protection]", ""))
		assert.Equal(t, test.stuck, stuckOf(p.AtOnce))
		assert.Equal(t, "data", namesOf(p.Deletes))
	}
}

func TestARecentWarningEventPutsACleanupInDoubt(t *testing.T) {
	w := newWorld(t)
	w.controller("ops/widgets")
	for name, age := range map[string]time.Duration{"recent": 0, "old": time.Hour} {
		w.add("Event shop/"+name, "", fmt.Sprintf(`type: Warning, reason: Refused, message: no login,
			involvedObject: {uid: %s}, lastTimestamp: %q`,
			w.add("Widget shop/"+name, operated, "").UID, time.Now().Add(-age).Format(time.RFC3339)))
	}
	p := w.preview(w.shop)
	require.Len(t, p.AtOnce.Unknown, 1)
	assert.Equal(t, "recent", p.AtOnce.Unknown[0].Object.Name)
	assert.Contains(t, p.AtOnce.Unknown[0].Message, "Event Refused: no login")
	assert.Equal(t, []string{
		"more may be destroyed, since the catalog does not say what a cleanup removes for Widget shop/old, Widget shop/recent",
	}, p.Warnings)
	assert.Equal(t, "shop old recent", namesOf(p.Deletes))
}

func TestAHoldStopsATeardownAndNotADeletion(t *testing.T) {
	w := newWorld(t)
	w.controller("ops/widgets")
	w.add("Widget shop/a", operated+", annotations: {lastrites.dev/hold: audit}", "")
	p := w.preview(w.shop)
	assert.Empty(t, p.AtOnce.Stuck)
	require.Len(t, p.Held, 1)
	assert.Equal(t, "a", p.Held[0].Object.Name)
}

func TestGarbageCollectionSparesWhatAnotherOwnerKeeps(t *testing.T) {
	w := newWorld(t)
	owner := w.add("Widget shop/owner", "finalizers: [orphan]", "")
	child := w.add("ConfigMap shop/child", ownedBy(owner), "")
	w.add("Secret shop/grandchild", ownedBy(child, owner), "")
	w.add("Secret shop/shared", ownedBy(owner, w.add("Widget shop/other", "", "")), "")
	assert.Equal(t, "child grandchild owner", namesOf(w.preview(owner).Deletes), "kubectl overrides the orphan finalizer")

	p, err := w.read().Preview(preview.Target{Objects: []*kube.Object{owner}, KeepsOrphans: true})
	require.NoError(t, err)
	assert.Equal(t, "owner", namesOf(p.Deletes))
}

func TestAClaimTakesItsVolumeByItsReclaimPolicy(t *testing.T) {
	w := newWorld(t)
	for name, policy := range map[string]string{"lost": "Delete", "kept": "Retain"} {
		claim := w.add("PersistentVolumeClaim shop/"+name, "", "spec: {volumeName: pv-"+name+"}, status: {phase: Bound}")
		w.add("PersistentVolume pv-"+name, "finalizers: [kubernetes.io/pv-protection]", fmt.Sprintf(`status: {phase: Bound},
			spec: {persistentVolumeReclaimPolicy: %s, csi: {volumeHandle: disk-%s},
			claimRef: {namespace: shop, uid: %s}}`, policy, name, claim.UID))
	}
	p := w.preview(w.shop)
	assert.Equal(t, "shop pv-lost kept lost", namesOf(p.Deletes))
	assert.Empty(t, p.AtOnce.Stuck)
	require.Len(t, p.Destroys, 1)
	assert.Equal(t, "disk-lost", p.Destroys[0].Resources[1].ID)
	assert.Contains(t, warningsOf(p), "pv-kept stays")

	w.forbid("persistentvolumes")
	assert.Len(t, w.preview(w.shop).Destroys, 2, "a volume that cannot be read may go")
}

const fluxLabels = "labels: {%[1]s.toolkit.fluxcd.io/name: app, %[1]s.toolkit.fluxcd.io/namespace: shop}"

func TestWhatFluxPrunesIsFollowedAndNeverOursToDelete(t *testing.T) {
	w := newWorld(t)
	w.controller("ops/kustomize-controller")
	w.controller("shop/widgets")
	marked := fmt.Sprintf(fluxLabels, "kustomize")
	w.add("Widget prod/pruned", operated+", "+marked, "")
	w.add("ConfigMap prod/spared", marked+", annotations: {kustomize.toolkit.fluxcd.io/prune: Disabled}", "")
	w.add("ConfigMap prod/foreign", "", "")
	w.add("Kustomization shop/app", "finalizers: [finalizers.fluxcd.io]", `spec: {prune: true}, status: {inventory: {entries: [
		{id: prod_pruned_example.com_Widget}, {id: prod_spared__ConfigMap}, {id: prod_foreign__ConfigMap}]}}`)
	p := w.preview(w.shop)
	assert.Equal(t, "shop pruned widgets app", namesOf(p.Deletes))
	assert.Equal(t, "pruned:FinalizerPending", stuckOf(p.AtOnce))
	assert.Equal(t, "app > pruned? > widgets > shop", orderOf(p))
	assert.Empty(t, p.InOrder.Stuck)
}

func TestWhatArgoCDPrunesIsFollowedThoughItIsDown(t *testing.T) {
	w := newWorld(t)
	const tracked = "argocd.argoproj.io/tracking-id: 'app:/ConfigMap:prod/x'"
	w.add("ConfigMap prod/pruned", "annotations: {"+tracked+"}", "")
	w.add("ConfigMap prod/spared", "annotations: {"+tracked+", argocd.argoproj.io/sync-options: 'Prune=false, Delete=false'}", "")
	p := w.preview(w.add("Application ops/app", "finalizers: [resources-finalizer.argocd.argoproj.io]", `
		spec: {destination: {name: in-cluster}},
		status: {resources: [{kind: ConfigMap, namespace: prod, name: pruned}, {kind: ConfigMap, namespace: prod, name: spared}]}`))
	assert.Equal(t, "app pruned", namesOf(p.Deletes))
	assert.Equal(t, "app:ControllerMissing", stuckOf(p.AtOnce))
}

func TestALeakIsNamedThoughNothingSticks(t *testing.T) {
	for key, arrange := range map[string]func(*world){
		"deployer": func(w *world) {
			w.add("ServiceAccount shop/deployer", "", "")
			w.bind("RoleBinding prod/rights", "shop/deployer")
			w.add("ConfigMap prod/far", fmt.Sprintf(fluxLabels, "kustomize"), "")
			w.add("Kustomization shop/app", "finalizers: [finalizers.fluxcd.io]",
				"spec: {prune: true, serviceAccountName: deployer}, status: {inventory: {entries: [{id: prod_far__ConfigMap}]}}")
		},
		"web.v1": func(w *world) {
			w.release("shop", 1, documentOf(w.add("ConfigMap prod/far", fmt.Sprintf(fluxLabels, "helm"), "")))
			w.add("HelmRelease shop/app", "finalizers: [finalizers.fluxcd.io]",
				"spec: {}, status: {storageNamespace: shop, history: [{name: web, version: 1}]}")
		},
	} {
		w := newWorld(t)
		w.controller("ops/kustomize-controller")
		w.controller("ops/helm-controller")
		arrange(w)
		p := w.preview(w.shop)
		assert.Empty(t, p.AtOnce.Stuck)
		require.Len(t, p.AtOnce.Leaks, 1)
		assert.Regexp(t, key+" goes first. Left behind: ConfigMap prod/far$", p.AtOnce.Leaks[0])
		assert.Equal(t, "app > "+key+" > shop", orderOf(p))
		assert.Empty(t, p.InOrder.Leaks)
		assert.Empty(t, p.Warnings)
	}
}

func TestWhatStaysAndLosesSomethingIsNamed(t *testing.T) {
	w := newWorld(t)
	w.webhook("shop", "CREATE", "pods")
	w.add("Widget prod/later", operated, "")
	w.controller("shop/widgets")
	w.add("Service shop/db", "", "")
	w.add("Deployment prod/client", "", `spec: {template: {spec: {containers: [
		{env: [{name: DB, value: "pg://u@db.shop.svc.cluster.local"}]}]}}}`)
	w.add("Deployment prod/innocent", "", `spec: {template: {spec: {containers: [{args: ["db:5432", "https://db.shop.example.com"]}]}}}`)
	w.release("shop", 1, documentOf(w.add("ClusterRole reader", "", "")))
	assert.ElementsMatch(t, []string{
		"Service shop/db goes, and is still referred to by Deployment prod/client",
		"Service shop/hooks goes, and is still referred to by ValidatingWebhookConfiguration checks",
		"Deployment shop/widgets goes, and the deletion of Widget prod/later would need it later",
		"the Helm release web loses its record, so uninstall it first. Left behind: ClusterRole reader",
	}, w.preview(w.shop).Warnings)

	w.add("Pod prod/mounts", "", "spec: {volumes: [{name: v, secret: {secretName: tls}}]}")
	assert.Equal(t, []string{"Secret prod/tls goes, and is still referred to by Pod prod/mounts"},
		w.preview(w.add("Secret prod/tls", "", "")).Warnings)
}

func TestAnUninstallLeavesToHelmAllThatWouldNotStick(t *testing.T) {
	w := newWorld(t)
	w.add("Widget prod/theirs", operated, "")
	w.add("Widget prod/plain", "", "")
	w.add("Secret ops/kept", "", "")
	w.release("ops", 9, documentOf(w.add("Secret ops/dropped", "", "")))
	w.release("ops", 10, documentOf(w.controller("ops/widgets")), documentOf(w.add("CRD widgets.example.com", "", "")),
		documentOf(w.add("Widget ops/own", operated, "")),
		"{apiVersion: v1, kind: Secret, metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}}")
	p := w.previewUninstall("ops")
	assert.Equal(t, "widgets.example.com widgets web.v10 web.v9 own plain theirs", namesOf(p.Deletes))
	assert.Equal(t, "own:FinalizerPending theirs:FinalizerPending", stuckOf(p.AtOnce))
	assert.Equal(t, "own theirs > widgets widgets.example.com web.v10 web.v9", orderOf(p))
	assert.Equal(t, []bool{false, true}, []bool{p.Order[0].Steps[0].Foreign, p.Order[0].Steps[1].Foreign})
	assert.Empty(t, p.InOrder.Stuck)

	_, err := w.read().Uninstall("prod", "web")
	assert.ErrorContains(t, err, "helm list -A")
}

func TestAnUninstallDoesNotCountOnWhatAnotherReleaseHasTaken(t *testing.T) {
	w := newWorld(t)
	const marks = operated + ", annotations: {meta.helm.sh/release-name: %s, meta.helm.sh/release-namespace: %s}"
	w.release("ops", 1, documentOf(w.controller("ops/widgets")),
		documentOf(w.add("Widget ops/own", fmt.Sprintf(marks, "web", "ops"), "")),
		documentOf(w.add("Widget ops/moved", fmt.Sprintf(marks, "db", "ops"), "")),
		documentOf(w.add("Widget prod/namesake", fmt.Sprintf(marks, "web", "prod"), "")))
	p := w.previewUninstall("ops")
	assert.Equal(t, "own > widgets web.v1", orderOf(p))
	require.Len(t, p.InOrder.Unknown, 2)
	assert.Contains(t, p.InOrder.Unknown[0].Message, "ops/db")
}

func TestAWebhookThatGoesWithItsServerStopsNothing(t *testing.T) {
	w := newWorld(t)
	w.controller("prod/widgets")
	widget := w.add("Widget shop/a", operated, "")
	server, configuration := w.webhook("ops", "UPDATE", "widgets")
	assert.Equal(t, "a:AdmissionWebhookUnavailable", stuckOf(w.preview(widget, server).AtOnce))
	assert.Empty(t, w.preview(widget, server, configuration).AtOnce.Stuck)
}

func TestRequestsDoNotGrowWithTheObjects(t *testing.T) {
	requests := func(count int) int {
		w := newWorld(t)
		w.controller("ops/widgets")
		w.add("Secret shop/login", "", "")
		for i := range count {
			w.add(fmt.Sprint("Widget shop/w", i), operated, needsLogin)
		}
		assert.Len(t, w.preview(w.shop).AtOnce.Stuck, count)
		return w.Requests()
	}
	assert.Equal(t, requests(50), requests(200))
}
