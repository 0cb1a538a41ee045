package resolve_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
	"github.com/lastrites/lastrites/internal/view"
)

const (
	managed = "finalizer.managedresource.crossplane.io"
	flux    = "finalizers.fluxcd.io"
)

// stack is a platform's stuck deletions, by what should become of them.
type stack struct {
	operator
	harmless []*kube.Object
	// leaks has the text that names what each object would leave behind.
	leaks                    map[*kube.Object]string
	unproven, paused, worked *kube.Object
}

func (s *stack) stuck(apiVersion, kind, name, finalizer, metadata, body string) *kube.Object {
	if strings.Contains(apiVersion, ".") {
		s.Define(apiVersion, kind, strings.ToLower(kind)+"s")
	}
	return s.Delete(s.Add(apiVersion, kind, name, "finalizers: ["+finalizer+"], "+metadata, body))
}

func newStack(t *testing.T) *stack {
	s := &stack{operator: operatorOn(t, testenv.OwnCluster(t))}
	s.Controller("provider-aws-rds", 1, true)
	kustomization := func(name, spec string) *kube.Object {
		return s.stuck("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, flux, "",
			"spec: {"+spec+"}, status: {inventory: {entries: [{id: prod_"+name+"-server_apps_Deployment}]}}")
	}
	resource := func(service, kind, name, annotations, body string) *kube.Object {
		return s.stuck(service+".aws.m.upbound.io/v1beta1", kind, name, managed,
			fmt.Sprintf("annotations: {crossplane.io/external-name: corp-%s, %s}", name, annotations), body)
	}
	topic := func(name, metadata, topic string) *kube.Object {
		return s.stuck("kafka.strimzi.io/v1beta2", "KafkaTopic", name, "strimzi.io/topic-operator", metadata, "spec: {topicName: "+topic+"}")
	}
	s.harmless = []*kube.Object{
		kustomization("unpruned", "prune: false"),
		resource("sqs", "Queue", "observed", "", "spec: {managementPolicies: [Observe]}"),
		topic("unmanaged", `annotations: {strimzi.io/managed: "false"}`, "kept"),
		s.stuck("keda.sh/v1alpha1", "ScaledObject", "mailer", "finalizer.keda.sh", "", "spec: {scaleTargetRef: {name: mailer}}"),
	}
	s.leaks = map[*kube.Object]string{
		kustomization("basket", "prune: true"):               "basket-server",
		resource("sqs", "Queue", "emails", "", "spec: {}"):   "corp-emails",
		topic("hostile", "", `"=HYPERLINK(1);@SUM(2)\e[2J"`): "HYPERLINK",
		s.stuck("elbv2.k8s.aws/v1beta1", "TargetGroupBinding", "web", "elbv2.k8s.aws/resources", "",
			`spec: {targetGroupARN: "arn:aws:group"}`): "arn:aws:group",
	}
	s.unproven = s.stuck("v1", "Service", "grpc", "service.k8s.aws/resources", "", "spec: {ports: [{port: 80}]}")
	s.paused = resource("sqs", "Queue", "cards", `crossplane.io/paused: "true"`, "spec: {managementPolicies: [Observe]}")
	s.worked = resource("rds", "Instance", "orders", "", `status: {conditions: [{type: Ready, status: "False", reason: Deleting}]}`)
	return s
}

func (s *stack) run(args ...string) testenv.Output {
	out := s.Kube.Lastrites(s.t, append(args, "--data-dir", s.dir)...)
	assert.NotContains(s.t, out.Stdout+out.Stderr, "\x1b")
	return out
}

func TestOnAnEverydayStackWhatIsAtStakeDecides(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	plan := s.run("resolve", "--all", "-A", "--strip", "--dry-run").Stdout
	for object, leak := range s.leaks {
		assert.Contains(t, plan, leak)
		explain := append([]string{"explain"}, scenario.Args(object)...)
		assert.Contains(t, s.Kube.Lastrites(t, explain...).Stdout, leak)
		var explained view.Explanation
		require.NoError(t, json.Unmarshal([]byte(s.Kube.Lastrites(t, append(explain, "-o", "json")...).Stdout), &explained))
		assert.Contains(t, explained.Tree.Finalizers[0].LeftBehind[0].ID, leak)
	}

	s.run("resolve", "--all", "-A", "--yes")
	s.assertGone(s.harmless...)
	acts := s.ledger()
	require.Len(t, acts, len(s.harmless))
	for _, act := range acts {
		assert.Equal(t, ledger.Release, act.Action)
	}

	left := s.run("resolve", "--all", "-A", "--strip", "--yes").Stdout
	s.assertUntouched(s.paused, s.worked)
	assert.Contains(t, left, "has the annotation crossplane.io/paused")
	assert.Contains(t, left, "its controller is working on it")
	s.checkOrphans()

	require.Zero(t, s.resolve(s.worked, "--strip --yes").ExitCode, "naming the object overrules its controller")
}

func (s *stack) checkOrphans() {
	t := s.t
	orphans := map[string]view.Orphan{}
	for _, orphan := range testenv.Items[view.Orphan](t, s.run("orphans", "list", "-o", "json").Stdout) {
		orphans[orphan.Object.Name] = orphan
	}
	require.Len(t, orphans, len(s.leaks)+1)
	assert.Empty(t, orphans[s.unproven.Name].Resources)
	for object, leak := range s.leaks {
		orphan := orphans[object.Name]
		require.Len(t, orphan.Resources, 1)
		assert.Contains(t, orphan.Resources[0].ID, leak)
		assert.Contains(t, orphan.RootCause, "ControllerMissing")
	}

	topic := orphans["hostile"].ID
	assert.Contains(t, s.run("orphans", "show", topic).Stdout, "kafka-topics.sh")
	assert.Contains(t, s.run("orphans", "retry", topic, "--yes").Stderr, "kafka-topics.sh")
	sheet := s.run("orphans", "list", "-o", "csv").Stdout
	rows, err := csv.NewReader(strings.NewReader(sheet)).ReadAll()
	require.NoError(t, err)
	assert.Len(t, rows, len(orphans)+1)
	assert.Contains(t, sheet, `,'=HYPERLINK(1);'@SUM(2)`)
}
