package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

func TestAStuckNamespaceFromItsCauseToTheLedger(t *testing.T) {
	t.Parallel()
	cluster, person := admin(t)
	stage := scenario.NewStage(t, cluster)
	namespace := stage.Namespace.Name
	stage.Define("kafka.strimzi.io/v1beta2", "KafkaTopic", "kafkatopics")
	stage.Define("keda.sh/v1alpha1", "ScaledObject", "scaledobjects")
	for _, name := range []string{"clicks", "views"} {
		stage.Delete(stage.Add("kafka.strimzi.io/v1beta2", "KafkaTopic", name,
			"finalizers: [strimzi.io/topic-operator], labels: {team: "+name+"}", "spec: {topicName: shop."+name+".v1}"))
	}
	stage.Delete(stage.Add("keda.sh/v1alpha1", "ScaledObject", "mailer", "finalizers: [finalizer.keda.sh]", "spec: {}"))
	cluster.Delete(t, stage.Namespace)
	b := open(t, cluster.Console(t, "-n", namespace, "--data-dir", t.TempDir()))

	b.sees("#causes > li:first-child", "3 held", "ControllerMissing", "Strimzi", "2 would leak (kafka/topic)", "clicks", "recent")
	b.sees("#causes > li:nth-child(2)", "2 held", "KEDA", "1 nothing to clean")
	b.sees("#user", person)
	b.fitsAPhone()

	b.fill("[name=kind]", "Sc")
	b.misses("#causes", "Strimzi")
	b.expect("location.search", "?namespace="+namespace+"&kind=ScaledObject")
	b.visit("/?namespace=" + namespace + "&reason=Paused")
	b.sees("#empty", "Nothing matches")
	b.visit("/?namespace=" + namespace)
	b.fill("[name=selector]", "team=views\r")
	b.misses("#causes", "clicks")
	b.sees("#causes", "views")
	b.keys(" in\r")
	b.sees("#problem", "not a selector")

	b.visit("/?namespace=" + namespace)
	b.follow(`.held a[href^="/objects/namespace/"]`)
	b.sees(".tree > .limb > .box", "Namespace", namespace)
	b.sees(".tree > .limb > ul > .limb:first-child > .box", "clicks", "views", "leaks")
	b.sees(".tree > .limb > ul > .limb:first-child .root", "1 ControllerMissing", "Strimzi")
	b.sees("#cause-1", "EVIDENCE", "lastrites resolve kafkatopics.kafka.strimzi.io/", "--context=throwaway")
	b.sees("#left", "shop.clicks.v1", "shop.views.v1")
	b.fitsAPhone()
	b.expect(`navigator.clipboard.writeText = async (text) => { window.copied = text }; ""`, "")
	b.fill("#cause-2 .copy", "\r")
	b.expect("window.copied", "lastrites resolve scaledobjects.keda.sh/mailer --namespace="+namespace+" --context=throwaway")

	b.follow("#do-Plan")
	b.sees("#question", "1 to release, 0 to strip")
	b.misses(".confirm", "to confirm")
	b.follow("#do-Cancel")
	b.fill("#options summary", "\r")
	b.tick("[name=strip]")
	b.follow("#do-Plan")
	b.sees("main", "1 to release, 2 to strip", "shop.clicks.v1", "Nothing has been changed yet")
	b.fitsAPhone()
	b.expect(`String(document.querySelector("#do-Confirm").disabled)`, "true")
	action, plan := b.value(`location.pathname + "/confirm"`), b.value(`"plan=" + document.querySelector("[name=plan]").value`)
	assert.Regexp(t, `(?s)^409 .*type `+namespace+` to confirm`, b.post(action, plan+"&typed=yes"))
	assert.Regexp(t, `(?s)^409 .*no longer waiting`, b.post(action, "plan=another&typed="+namespace))
	b.confirm(namespace, "Done 1 released, 2 stripped, 0 repairs, 0 left.")
	cluster.AwaitGone(t, stage.Namespace)
	assert.Regexp(t, `^409 `, b.post(action, plan+"&typed="+namespace))
	b.follow("#back")
	b.sees("#gone", namespace+" is gone")

	b.leave("go")
	b.sees("#tabs", "kafka2")
	b.sees("#list", "shop.clicks.v1", "shop.views.v1", person)
	b.fitsAPhone()
	b.fill("[name=object]", "clicks\r")
	b.misses("#list", "views")
	exported := b.fetch(`document.querySelector("#csv").href`)
	assert.Regexp(t, `^200 orphan,time,.*\n.*,kafka/topic,shop.clicks.v1,.*\n$`, exported)
	assert.Regexp(t, `^200 \{"items":\[.*shop.clicks.v1`, b.fetch(`document.querySelector("#json").href`))
	b.tick("[name=id]")
	b.follow("#do-Dismiss")
	b.sees("#question", "Stop reporting 1 orphan?", "Resources remain for 1")
	b.fill("[name=note]", "CHG-1042")
	b.confirm("", "1 of 1 dismissed")
	b.follow("#back")
	b.misses("#list", "clicks")

	b.leave("gl")
	b.sees("#list tbody tr:first-child", "Dismiss", "CHG-1042", person)
	b.sees("#list", "Release", "mailer")
	b.fitsAPhone()
	for _, hiding := range []string{"actor=policy", "until=2001-01-01T00:00", "from=2999-01-01T00:00", "object=absent"} {
		b.visit("/ledger?" + hiding)
		b.sees("#empty", "Nothing matches")
	}
	b.visit("/ledger?object=VIEWS&from=2001-01-01T00:00&actor=" + person)
	b.misses("#list", "clicks")
	b.leave("j\r")
	b.sees(".marks", "Strip", "Done", "by "+person)
	b.sees("#snapshot", "topicName: shop.views.v1")
}

func TestAResolveIsBoundToTheObjectAndThePolicyThatWereShown(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	stage := scenario.NewStage(t, cluster)
	object := stage.Stuck("bound", scenario.Finalizer)
	handler := newCleaner(t)
	file := filepath.Join(t.TempDir(), "policy.yaml")
	require.NoError(t, os.WriteFile(file, []byte(policyOf(handler.rule("onDeadLetter: {action: Strip, reasons: [CleanupFailed]}"))), 0o600))
	b := open(t, cluster.Console(t, "-n", object.Namespace, "--data-dir", t.TempDir(), "--policy", file))

	b.visit("/objects/configmap/" + object.Namespace + "/bound")
	b.expect(`document.querySelector("[name=uid]").value = "earlier"; document.querySelector("#do-Plan").click(); ""`, "")
	b.sees("#error", "not the object that you saw")

	b.follow("#back")
	b.follow("#do-Plan")
	b.sees("main", "strip if CleanupFailed")
	require.NoError(t, os.WriteFile(file, []byte(policyOf("{name: off, match: {finalizers: ['*']}, ignore: true}")), 0o600))
	// A strip that only a failure would bring about takes the name too.
	b.confirm("bound", "Failed")
	b.sees("#error", "the policies or the cluster have changed")
	assert.Zero(t, handler.calls.Load())
	assert.NotEmpty(t, cluster.Get(t, object).Finalizers)
}

func TestAFleetIsNotHeldUpByOneCluster(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	object := scenario.NewStage(t, cluster).Stuck("in-the-fleet", scenario.Abandoned)
	fails := make(chan struct{})
	silent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-fails:
			http.Error(w, "the cluster is down", http.StatusBadGateway)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(silent.Close)
	config, err := clientcmd.LoadFromFile(cluster.Kubeconfig)
	require.NoError(t, err)
	config.Clusters["silent"] = &clientcmdapi.Cluster{Server: silent.URL}
	config.Contexts["silent"] = &clientcmdapi.Context{Cluster: "silent"}
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(*config, kubeconfig))

	b := open(t, cluster.Console(t, "--kubeconfig", kubeconfig, "--contexts", "silent,throwaway", "-n", object.Namespace))
	b.sees("#causes", "in-the-fleet", "throwaway")
	b.sees("#fleet li:last-child", "throwaway", "1 stuck object, 1 root cause")
	b.misses("#fleet li:first-child", "stuck object")
	close(fails)
	b.sees("#fleet li:first-child", "silent", "Cannot be seen")

	b.leave("j\r")
	b.sees("#cause-1", "--context=throwaway")
	b.leave("gd")
	b.sees("#empty", "No cleanup has been given up")
	b.sees("#notes", "There is no store")
	assert.Regexp(t, `(?s)^400 .*which cluster`, b.post("/dead-letters/replay", "id=0123456789abcdef"))
	b.visit("/dead-letters?context=silent")
	b.sees("#problem", "Cannot see the dead letters")
}

func TestNarrowRightsShowWhatTheyCanAndSayTheRest(t *testing.T) {
	t.Parallel()
	shared := testenv.SharedCluster(t)
	stage := scenario.NewStage(t, shared)
	object := stage.Stuck("ours", scenario.Abandoned)
	person := testenv.Unique("reader")
	stage.Add("rbac.authorization.k8s.io/v1", "Role", "reader", "", `rules: [{apiGroups: [""], resources: [configmaps], verbs: [get, list]}]`)
	stage.Add("rbac.authorization.k8s.io/v1", "RoleBinding", "reader", "",
		fmt.Sprintf("roleRef: {kind: Role, name: reader}, subjects: [{kind: User, name: %s}]", person))
	cluster := shared.As(t, person)
	_, err := cluster.Kubectl(t, "config", "set-context", "--current", "--namespace", object.Namespace)
	require.NoError(t, err)

	b := open(t, cluster.Console(t))
	b.sees("#causes", "ours")
	b.sees("#warnings", "This is only the namespace "+object.Namespace)
	b.leave("j\r")
	b.sees(".tree", "ours")
	for path, what := range map[string]string{"/dead-letters": "the dead letters", "/orphans": "the orphans", "/ledger": "the ledger"} {
		b.visit(path)
		b.sees("#problem", "Cannot see "+what, "forbidden")
	}
	assert.Regexp(t, `(?s)^400 .*nothing was exported`, b.fetch(`"/orphans.csv"`))
}
