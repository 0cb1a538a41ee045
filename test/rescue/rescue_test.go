package rescue_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

func (r *rig) await(kind kube.Kind, count int) (objects []*kube.Object) {
	testenv.Eventually(r.t, func(ct *assert.CollectT) {
		objects, _ = r.Kube.Client.ListMetadata(r.t.Context(), kind, kube.Query{Namespace: r.Namespace.Name})
		assert.Len(ct, objects, count)
	})
	return objects
}

func (r *rig) kubectl(manifest string, args ...string) {
	r.t.Helper()
	path := filepath.Join(r.t.TempDir(), "manifest.yaml")
	require.NoError(r.t, os.WriteFile(path, []byte(manifest), 0o600))
	out, err := r.Kube.Kubectl(r.t, append(args, "-n", r.Namespace.Name, "-f", path)...)
	require.NoError(r.t, err, out)
}

var pods = kube.Kind{Version: "v1", Kind: "Pod", Resource: "pods", Namespaced: true}

func TestADeploymentKeepsItsPodsAndItsFieldManagers(t *testing.T) {
	r := newRig(t)
	const manifest = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, finalizers: [%s]}, spec: {minReadySeconds: %d, replicas: 2,
  selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: example.com/web}]}}}}`
	r.kubectl("---\n"+fmt.Sprintf(manifest, finalizer, 1), "apply", "--server-side")
	running := r.await(pods, 2)
	sets := r.await(kube.Kind{Group: "apps", Version: "v1", Kind: "ReplicaSet", Resource: "replicasets", Namespaced: true}, 1)
	web := r.Delete(r.await(kube.Kind{Group: "apps", Version: "v1", Kind: "Deployment", Resource: "deployments", Namespaced: true}, 1)[0])

	planned, writes := r.rescueWith(meddler{}, web, "--dry-run")
	assert.Zero(t, planned.ExitCode)
	assert.Zero(t, writes)
	assert.Contains(t, planned.Stdout, sets[0].String())
	unconfirmed, writes := r.rescueWith(meddler{}, web)
	assert.Contains(t, unconfirmed.Stderr, "pass --yes")
	assert.Zero(t, writes)
	assert.Empty(t, r.acts())

	r.assertOwns(r.mustRescue(web), sets...)
	r.assertOwns(sets[0], running...)
	r.kubectl("---\n"+fmt.Sprintf(manifest, finalizer, 2), "apply", "--server-side")

	again := r.rescue(web, "--yes")
	assert.Zero(t, again.ExitCode)
	assert.Contains(t, again.Stdout, "has been rescued already")
}

func TestARefusalChangesNothing(t *testing.T) {
	t.Parallel()
	for why, set := range map[string]func(*rig) *kube.Object{
		"is not being deleted": func(r *rig) *kube.Object { return r.ConfigMap("a", finalizer) },
		"holds no Secret's data": func(r *rig) *kube.Object {
			return r.Delete(r.Add("v1", "Secret", "a", "finalizers: ["+finalizer+"]", ""))
		},
		"is held": func(r *rig) *kube.Object {
			return r.Kube.Patch(r.t, r.Stuck("a", finalizer), "{metadata: {annotations: {lastrites.dev/hold: audit}}}")
		},
		"dependent is held": func(r *rig) *kube.Object {
			owner := r.Stuck("a", finalizer)
			r.Kube.Patch(r.t, r.dependent("dependent", owner), "{metadata: {annotations: {lastrites.dev/hold: audit}}}")
			return owner
		},
		"nothing can be created in it": func(r *rig) *kube.Object {
			object := r.Stuck("a", finalizer)
			r.Kube.Delete(r.t, r.Namespace)
			return object
		},
		"no object of it can be created": func(r *rig) *kube.Object {
			apiVersion, crd := r.Widgets()
			widget := r.Delete(r.Add(apiVersion, "Widget", "a", "finalizers: ["+finalizer+"]", ""))
			r.Kube.Delete(r.t, crd)
			return widget
		},
		"rescue that first": func(r *rig) *kube.Object {
			return r.Delete(r.Add("v1", "ConfigMap", "a", scenario.OwnedBy(r.Stuck("owner", finalizer))+", finalizers: ["+finalizer+"]", ""))
		},
		"as a dry run shows": func(r *rig) *kube.Object {
			// The schema has grown stricter since the object was made.
			apiVersion, crd := r.Widgets()
			widget := r.Delete(r.Add(apiVersion, "Widget", "a", "finalizers: ["+finalizer+"]", "spec: {size: 9}"))
			r.Kube.Patch(r.t, crd, `{spec: {versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object,
				properties: {spec: {type: object, properties: {size: {type: integer, maximum: 5}}}}}}}]}}`)
			testenv.Eventually(r.t, func(ct *assert.CollectT) {
				_, err := kube.Do(r.t.Context(), widget.Kind.Request(r.Kube.Client.REST.Post(), widget.Namespace).Param("dryRun", "All").
					Body(fmt.Appendf(nil, `{"apiVersion": %q, "kind": "Widget", "metadata": {"name": "b"}, "spec": {"size": 9}}`, apiVersion)))
				assert.ErrorContains(ct, err, "spec.size")
			})
			return widget
		},
		"exceeded quota": func(r *rig) *kube.Object {
			claim, _, _ := r.claimInUse()
			r.Await(r.Add("v1", "ResourceQuota", "none", "", "spec: {hard: {persistentvolumeclaims: 0}}"), `"persistentvolumeclaims":"1"`)
			return r.Delete(claim)
		},
		"no selector would bring that back": func(r *rig) *kube.Object {
			r.Add("v1", "Endpoints", "a", "", "")
			return r.Delete(r.Add("v1", "Service", "a", "finalizers: ["+finalizer+"]", "spec: {ports: [{port: 80}]}"))
		},
		"begun with another store": func(r *rig) *kube.Object {
			object := r.Stuck("a", finalizer)
			r.killAfter(1, object)
			r.dir = r.t.TempDir()
			return object
		},
	} {
		t.Run(why, func(t *testing.T) {
			r := newRig(t)
			out, writes := r.rescueWith(meddler{}, set(r), "--yes")
			assert.Equal(t, 1, out.ExitCode)
			assert.Contains(t, out.Stderr, why)
			assert.Zero(t, writes)
			assert.Empty(t, r.acts())
		})
	}
}

func TestAClaimComesBackUnderAQuotaThatItFills(t *testing.T) {
	r := newRig(t)
	claim, volume, _ := r.claimInUse()
	r.hurryBinder(claim)
	r.Await(r.Add("v1", "ResourceQuota", "one", "", "spec: {hard: {persistentvolumeclaims: 1}}"), `"used":{"persistentvolumeclaims":"1"`)
	r.assertBound(r.mustRescue(r.Delete(claim)), volume, "Delete")
}

func TestAVolumeComesBeforeItsClaimAndKeepsItsPolicyInTheEnd(t *testing.T) {
	r := newRig(t)
	claim, volume, _ := r.claimInUse()
	r.hurryBinder(claim)
	r.Kube.Delete(t, volume, claim)
	assert.Contains(t, r.rescue(claim, "--yes").Stderr, "rescue pv/"+volume.Name+" first")
	assert.Equal(t, "Retain", field(r.mustRescue(volume), reclaimPolicy))
	r.assertBound(r.mustRescue(claim), volume, "Delete")
}

func TestAServiceKeepsItsAddressAndItsNodePort(t *testing.T) {
	r := newRig(t)
	service := r.Add("v1", "Service", "web", "finalizers: ["+finalizer+"]",
		"spec: {type: NodePort, selector: {app: web}, ports: [{port: 80}]}")
	assert.Equal(t, field(service, "spec"), field(r.mustRescue(r.Delete(service)), "spec"))
}

func TestARunningJobKeepsItsPod(t *testing.T) {
	r := newRig(t)
	job := r.Add("batch/v1", "Job", "work", "finalizers: ["+finalizer+"]",
		"spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: example.com/app}]}}}")
	running := r.await(pods, 1)
	r.Kube.DeleteWith(t, job, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	r.assertOwns(r.mustRescue(job), running...)
}

func TestAForegroundDeletionIsUndoneOwnerFirst(t *testing.T) {
	r := newRig(t)
	owner := r.ConfigMap("owner")
	dependent := r.Add("v1", "ConfigMap", "dependent", scenario.OwnedBy(owner)+", finalizers: ["+finalizer+"]", "")
	r.DeleteInForeground(owner)
	r.Await(dependent, "deletionTimestamp")

	assert.Contains(t, r.rescue(owner, "--yes").Stderr, "need a rescue of their own")
	back := r.assertBack(owner)
	assert.Empty(t, back.Finalizers)
	assert.Equal(t, back.UID, r.mustRescue(dependent).OwnerReferences[0].UID)
}

func TestAnObjectThatWasCollectedComesBackWithoutItsDeadOwner(t *testing.T) {
	r := newRig(t)
	owner := r.ConfigMap("owner")
	object := r.Add("v1", "ConfigMap", "a", scenario.OwnedBy(owner)+", finalizers: ["+finalizer+"]", "")
	r.Kube.Delete(t, owner)
	assert.Empty(t, r.mustRescue(r.Await(object, "deletionTimestamp")).OwnerReferences)
}

func TestThePlanSaysWhichControllerToStop(t *testing.T) {
	r := newRig(t)
	controller := r.Controller("cleaner-"+r.Namespace.Name, 1, true)
	r.kubectl("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a, finalizers: ["+finalizer+"]}}",
		"create", "--field-manager", controller.Name)
	object := r.Delete(r.Kube.Get(t, &kube.Object{Kind: configMaps, ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace.Name, Name: "a"}}))

	plan := r.rescue(object, "--dry-run").Stdout
	assert.Contains(t, plan, "The cleanup may have begun")
	assert.Contains(t, plan, "kubectl scale deployments.apps/"+controller.Name+" --replicas=0 --namespace="+controller.Namespace)

	r.Kube.Patch(t, controller, "{spec: {replicas: 0}}")
	testenv.Until(t, func(ct *assert.CollectT) {
		assert.NotContains(ct, r.rescue(object, "--dry-run").Stdout, "may have begun")
	})
}

var configMaps = kube.Kind{Version: "v1", Kind: "ConfigMap", Resource: "configmaps", Namespaced: true}

func TestExplainOffersARescueOnlyWhereOneCanWork(t *testing.T) {
	r := newRig(t)
	claim, _, _ := r.claimInUse()
	r.Delete(claim)
	explain := func() string {
		return r.Kube.Lastrites(t, "explain", "pvc/data", "-n", claim.Namespace, "-o", "jsonpath={.rootCauses[*].remedy}").Stdout
	}
	assert.Contains(t, explain(), "# lastrites rescue persistentvolumeclaims/data --namespace="+claim.Namespace)

	r.Kube.Patch(t, claim, "{metadata: {%s}}", scenario.OwnedBy(r.Stuck("owner", finalizer)))
	remedy := explain()
	assert.Contains(t, remedy, "stop the Pod")
	assert.NotContains(t, remedy, "rescue")
}

func TestKubectlCreatesTheManifestOfAnObjectThatHasGone(t *testing.T) {
	r := newRig(t)
	owner := r.Stuck("owner", finalizer)
	object := r.Delete(r.Add("v1", "ConfigMap", "a", scenario.OwnedBy(owner)+", labels: {team: shop}, finalizers: ["+finalizer+"]",
		`data: {"yes": "no", octal: "010", text: "a\u202eb\n\e[31m\tc\n"}`))
	stripped := r.Kube.Lastrites(t, "resolve", "configmap/a", "configmap/owner", "-n", object.Namespace,
		"--strip", "--yes", "--data-dir", r.dir)
	require.Zero(t, stripped.ExitCode, stripped.Stderr)
	assert.Contains(t, r.rescue(object, "--yes").Stderr, "--manifest")

	out := r.Kube.Lastrites(t, "ledger", "show", r.acts()[0].ID, "--manifest", "--data-dir", r.dir)
	require.Zero(t, out.ExitCode, out.Stderr)
	assert.Contains(t, out.Stderr, "what the cleanup deleted does not come back")
	r.Kube.AwaitGone(t, object)
	r.kubectl(out.Stdout, "create")
	r.AwaitCollector()
	back := r.assertBack(object)
	assert.Equal(t, field(object, "data"), field(back, "data"))
	assert.Equal(t, object.Labels, back.Labels)
}
