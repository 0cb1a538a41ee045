package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/internal/testenv/scenario"
)

const markup = `<img id=injected src=x onerror=alert(1)>`

// cleaner is an HTTP handler that fails until it is mended.
type cleaner struct {
	url    string
	mended atomic.Bool
	calls  atomic.Int32
}

func newCleaner(t *testing.T) *cleaner {
	c := &cleaner{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		c.calls.Add(1)
		if !c.mended.Load() {
			http.Error(w, markup, http.StatusInternalServerError)
		}
	}))
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func (c *cleaner) rule(more string) string {
	return fmt.Sprintf(`{name: clean, match: {finalizers: [%s]}, after: 0s, handler: {name: http, config: {url: %q, timeout: 5m}},
		retry: {attempts: 2, initial: 10ms, max: 10ms}, %s}`, scenario.Finalizer, c.url, more)
}

func policyOf(rules ...string) string {
	return `{apiVersion: lastrites.dev/v1, kind: FinalizerPolicy, metadata: {name: p}, spec: {rules: [` + strings.Join(rules, ", ") + `]}}`
}

func boxOf(object *kube.Object) string { return fmt.Sprintf(`[aria-label="Select %s"]`, object) }

// actsBy lists a person's acts as "Action name".
func actsBy(acts []ledger.Act, person string) (done []string) {
	for _, act := range acts {
		if act.Actor == person && act.Outcome == ledger.Done {
			done = append(done, string(act.Action)+" "+act.Object.Name)
		}
	}
	return done
}

func TestDeadLettersAreWorkedThrough(t *testing.T) {
	t.Parallel()
	cluster, person := admin(t)
	stage := scenario.NewStage(t, cluster)
	handler := newCleaner(t)
	renamed := strings.NewReplacer("name: clean", "name: ask", scenario.Finalizer, "example.com/asks")
	approved := renamed.Replace(handler.rule("approval: Required"))
	service := cluster.Serve(t, policyOf(handler.rule(""), approved), "-n", stage.Namespace.Name)
	b := open(t, cluster.Console(t, append(service.Store, "-n", stage.Namespace.Name)...))
	b.leave("gd")
	b.sees("#empty", "No cleanup has been given up")

	first := stage.Stuck("first", scenario.Finalizer)
	b.sees("#list", "first", "CleanupFailed")
	b.keys("jx")
	b.fill("[name=object]", "half typed")
	second, third, fourth := stage.Stuck("second", scenario.Finalizer), stage.Stuck("third", scenario.Finalizer),
		stage.Stuck("fourth", scenario.Finalizer)
	b.sees("#list", "second", "third", "fourth")
	b.sees("#list tr:has([name=id]:checked)", "first")
	b.sees("#selected", "1 selected")
	b.expect("document.activeElement.value", "half typed")
	b.keys(strings.Repeat("\b", len("half typed")))
	b.fitsAPhone()

	b.follow("[data-open]")
	b.sees("#attempts", "Attempt 1", "Attempt 2", markup)
	b.expect(`String(document.querySelector("#injected"))`, "null")
	b.fitsAPhone()
	b.follow("#do-Strip")
	b.sees("main", "Strip 1 dead letter?", "What it guards is unknown")
	b.confirm("first", "1 of 1 stripped")
	cluster.AwaitGone(t, first)

	b.follow("#back")
	b.misses("#list", "first")
	b.tick(boxOf(second))
	b.follow("#do-Discard")
	b.confirm("", "1 of 1 discarded")
	b.visit("/dead-letters?view=discarded")
	b.sees("#list", "second")

	// What is replayed behind the person's back is no longer what the plan showed.
	b.visit("/dead-letters")
	b.tick(boxOf(third))
	b.tick(boxOf(fourth))
	b.follow("#do-Strip")
	b.sees(".confirm", "Strip 2 dead letters?")
	service.Must(t, "dlq", "replay", service.AwaitDeadLetter(t, third).ID)
	service.AwaitDeadLetter(t, third)
	b.confirm("strip 2", "Failed 1 of 2 stripped")
	b.sees("#result", "third", "replayed in the meantime")
	cluster.AwaitGone(t, fourth)
	assert.NotEmpty(t, cluster.Get(t, third).Finalizers)

	handler.mended.Store(true)
	b.follow("#back")
	b.misses("#list", "fourth")
	b.tick(boxOf(third))
	b.follow("#do-Replay")
	b.confirm("", "1 of 1 replayed")
	cluster.AwaitGone(t, third)

	asks := stage.Stuck("asks", "example.com/asks")
	b.visit("/dead-letters?view=unapproved")
	b.tick(boxOf(asks))
	b.follow("#do-Approve")
	b.sees("main", "the cleanup by rule p/ask")
	b.confirm("", "1 of 1 approved")
	cluster.AwaitGone(t, asks)

	assert.Equal(t, []string{"Strip first", "Discard second", "Replay third", "Strip fourth", "Replay third", "Approve asks"},
		actsBy(service.Ledger(t), person))
}

func TestADecisionCanCoverEveryPageAndLeavesTheStoreToOthers(t *testing.T) {
	t.Parallel()
	const count = 55
	cluster := testenv.SharedCluster(t)
	stage := scenario.NewStage(t, cluster)
	stage.Crowd("many", count, `"finalizers": ["example.com/cleanup"]`, true)
	stage.Stuck("spared", scenario.Finalizer)
	service := cluster.Serve(t, policyOf("{name: none, match: {finalizers: ['*']}, after: 0s}"), "-n", stage.Namespace.Name)
	b := open(t, cluster.Console(t, append(service.Store, "-n", stage.Namespace.Name)...))
	b.visit("/dead-letters?object=many")
	b.sees("#tabs", "Open56")
	service.Stop(t)
	b.leave("]")
	b.sees("#pager", "51–55 of 55")
	b.tick("[name=all]")
	b.follow("#do-Discard")
	b.sees("main", "Stop reporting 55 dead letters", "and 54 more like it")

	// The console has the directory now, as a command does that waits for its answer.
	require.Len(t, service.DeadLetters(t), count+1)
	service.Start(t)
	b.confirm("", "55 of 55 discarded")
	left := service.DeadLetters(t)
	require.Len(t, left, 1)
	assert.Equal(t, "spared", left[0].Object.Name)

	service.Stop(t)
	b.visit("/dead-letters")
	b.sees("#list", "spared")
	service.Must(t, "dlq", "discard", left[0].ID)
	b.sees("#empty", "No cleanup has been given up")
}

func TestAnOrphanIsRetried(t *testing.T) {
	t.Parallel()
	cluster, person := admin(t)
	namespace := cluster.Namespace(t)
	var mended atomic.Bool
	refuse := func(w http.ResponseWriter, r *http.Request, _ http.Handler) bool {
		refuses := r.Method == http.MethodDelete && !mended.Load()
		if refuses {
			w.WriteHeader(http.StatusForbidden)
		}
		return refuses
	}
	kong := backendtest.NewKong(t, backendtest.KongOptions{Legacy: true, Intercept: refuse})
	route := "shop.example~" + namespace + "~300030"
	kong.AddAPIs(route, "another")
	cluster.Delete(t, backendtest.Domain(t, cluster, namespace, "shop", "primary: shop.example"))
	dir := t.TempDir()
	b := open(t, cluster.Console(t, "-n", namespace, "--data-dir", dir))

	b.visit("/objects/domain.platform.koli.io/" + namespace + "/shop")
	b.fill("#options summary", "\r")
	b.tick("[name=strip]")
	b.fill("[name=handler-config]", "url="+kong.URL+"\r")
	b.follow("#do-Plan")
	b.sees("main", "deletes", route)
	b.confirm("shop", "0 released, 1 stripped")

	mended.Store(true)
	b.leave("go")
	b.follow("[data-open]")
	b.sees("#left", route)
	b.follow("#do-Retry")
	b.sees("main", "Delete 1 recorded resource?", route)
	assert.Contains(t, kong.Names(), route)
	b.confirm("", "It is reclaimed")
	assert.Equal(t, []string{"another"}, kong.Names())
	b.leave("go")
	b.sees("#empty", "No orphan is open")

	listed := cluster.Lastrites(t, "ledger", "list", "-o", "json", "--data-dir", dir)
	assert.Equal(t, []string{"Strip shop", "Reclaim shop"}, actsBy(testenv.Items[ledger.Act](t, listed.Stdout), person))
}
