package resolve_test

import (
	"context"
	"encoding/json"
	"os"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/ops/repair"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

func (o operator) assertNoAdmissionPolicy() {
	o.t.Helper()
	out, err := o.Kube.Kubectl(o.t, "get", "validatingadmissionpolicies,validatingadmissionpolicybindings", "-o", "name")
	require.NoError(o.t, err, out)
	assert.NotContains(o.t, out, "lastrites-repair")
}

// as is the operator with only some rights, given as YAML rules, beside reading.
func (o operator) as(rules string) operator {
	user := testenv.Unique("user")
	o.Kube.Create(o.t, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %[1]s}, rules: [%[2]s]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s},
  roleRef: {kind: ClusterRole, name: %[1]s}, subjects: [{kind: User, name: %[1]s}]}`, user, rules)
	stage := *o.Stage
	stage.Kube = o.Kube.As(o.t, user)
	testenv.Eventually(o.t, func(ct *assert.CollectT) {
		_, err := stage.Kube.Client.ClusterID(o.t.Context())
		assert.NoError(ct, err)
	})
	return operator{&stage, o.t, o.dir}
}

func testWritesWhileConversionIsOff(o operator) {
	t := o.t
	apiVersion, crd := o.Widgets()
	finalizers := "finalizers: [" + scenario.Finalizer + "]"
	live := o.Add(apiVersion, "Widget", "live", finalizers, "spec: {size: 1}")
	outside := o.Delete(o.Add(apiVersion, "Widget", "outside", finalizers, "spec: {size: 1}"))
	stuck := o.Delete(o.Add(apiVersion, "Widget", "stuck", finalizers, ""))
	o.BreakConversion(crd, stuck)
	crd = o.Kube.Get(t, crd)

	command, _ := o.pending(stuck, "--repair")
	for _, write := range [][]string{{"label", "live", "a=b"}, {"label", "outside", "a=b"}, {"delete", "live", "--wait=false"}} {
		out, err := o.Kube.Kubectl(t, write[0], crd.Name, write[1], write[2], "-n", o.Namespace.Name)
		require.Error(t, err, "%v", write)
		assert.Contains(t, out, "a write could lose fields")
	}
	require.NoError(t, command.Signal(os.Kill))
	require.Error(t, command.wait())

	assert.Zero(t, o.resolve(stuck, "--strip --repair --yes").ExitCode)
	o.assertRestored(crd)
	assert.Equal(t, live.ResourceVersion, o.Kube.Get(t, live).ResourceVersion)
	assert.Equal(t, outside.ResourceVersion, o.Kube.Get(t, outside).ResourceVersion)
	assert.Contains(t, o.ledger()[0].Message, "ValidatingAdmissionPolicy lastrites-repair-")
}

func testWritesThatCannotBeBlocked(o operator) {
	c := scenario.DeadConversion(o.Stage)
	crd := o.Kube.Get(o.t, c.Bystanders[1])
	limited := o.as(`{apiGroups: ["*"], resources: ["*"], verbs: [get, list, patch, create]}`)
	out := limited.resolve(c.Target, "--strip --repair --yes")
	assert.Equal(o.t, 1, out.ExitCode)
	assert.Contains(o.t, out.Stdout, "other writes cannot be blocked")
	assert.Equal(o.t, crd.Generation, o.Kube.Get(o.t, crd).Generation)
}

func testPlaceholderCABundle(o operator) {
	t := o.t
	crd := o.Kube.Create(t, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.%[1]s.example.com},
		spec: {group: %[1]s.example.com, scope: Cluster, names: {kind: Gadget, plural: gadgets},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, o.Namespace.Name)
	// Only a CRD that is not established takes the placeholder, as any did before 1.31.
	testenv.Eventually(t, func(ct *assert.CollectT) {
		o.Kube.PatchStatus(t, crd, `{status: {conditions: []}}`)
		_, err := o.Kube.Client.MergePatch(t.Context(), crd, json.RawMessage(`{"spec": {"conversion": {"strategy": "Webhook", "webhook": {
			"conversionReviewVersions": ["v1"],
			"clientConfig": {"caBundle": "Cg==", "service": {"namespace": "uninstalled", "name": "webhook"}}}}}}`))
		assert.NoError(ct, err)
	})
	crd = o.Kube.PatchStatus(t, crd, `{status: {conditions: [{type: NamesAccepted, status: "True"}, {type: Established, status: "True"}]}}`)

	records, err := store.Open(t.Context(), store.Options{DataDir: o.dir})
	require.NoError(t, err)
	defer records.Close()
	// Any other resolve would undo a repair that has no time left.
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	repairer := repair.New(o.Kube.Client, catalog.Builtin(), records, "cluster", "admin")
	made, err := repairer.Make(ctx, repair.Unconverted(crd, []*kube.Object{crd}))
	require.NoError(t, err)
	require.Contains(t, string(o.Kube.Get(t, crd).Body), `"conversion":{"strategy":"None"}`)
	note, err := made.Undo(t.Context(), func(outage error) { t.Error(outage) })
	require.NoError(t, err)
	t.Log(note)
	assert.Regexp(t, `"conversion":{"strategy":"Webhook".*"namespace":"uninstalled"`, string(o.Kube.Get(t, crd).Body))
}
