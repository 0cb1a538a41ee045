package pipeline_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/natstest"
	"github.com/lastrites/lastrites/workers"
)

func TestAWebhooksRefusalWithAConflictsCodeEndsLikeAnyOther(t *testing.T) {
	r := newRig(t)
	r.intercept = func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if isRemoval(request) {
			return refusal(http.StatusConflict, "Conflict", `admission webhook "w" denied the request`), nil
		}
		return next.RoundTrip(request)
	}
	r.serve(cleans + "}")
	r.awaitDead(r.stuck("a"), deadletter.UpdateRejected)
	assert.EqualValues(t, 3, r.calls.Load())
}

func TestAnObjectThatKeepsChangingEndsAtTheDeadline(t *testing.T) {
	r := newRig(t)
	a := r.stuck("a")
	r.clean = func(ctx context.Context, _ workers.Request) (workers.Result, error) {
		_, err := r.Client.MergePatch(ctx, a, map[string]map[string]int32{"spec": {"size": r.calls.Load()}})
		return cleaned, err
	}
	r.serve(strings.Replace(cleans, "max: 20ms", "max: 20ms, deadline: 1s", 1) + "}")
	assert.Contains(t, r.awaitDead(a, deadletter.DeadlineExceeded).Dead.Message, "has changed")
}

func TestADeleteGivesUpOnAnObjectThatKeepsChanging(t *testing.T) {
	r := newRig(t)
	busy := r.widget("busy")
	var deletes atomic.Int32
	r.intercept = func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if request.Method == http.MethodDelete {
			_, err := r.Client.MergePatch(request.Context(), busy, map[string]map[string]int32{"spec": {"size": deletes.Add(1)}})
			assert.NoError(t, err)
		}
		return next.RoundTrip(request)
	}
	r.clean = func(ctx context.Context, request workers.Request) (workers.Result, error) {
		return workers.Result{}, workers.Terminal(workers.Refused, request.Kubernetes.Delete(ctx, busy.Body))
	}
	r.serve(cleans + "}")
	assert.Contains(t, r.awaitDead(r.stuck("a"), workers.Refused).Dead.Message, "something changed it before each of 8 tries")
	assert.Equal(t, []string{"Delete busy Failed"}, summary(r.actsNow()))
}

func TestNoCleanupStartsWithoutTheRightToRelease(t *testing.T) {
	r := newRig(t)
	user := r.namespace
	r.Create(t, `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: %[1]s}
rules:
  - {apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch]}
  - {apiGroups: [example.com], resources: [widgets], resourceNames: [granted], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {kind: ClusterRole, name: %[1]s}
subjects: [{kind: User, name: %[1]s}]`, user)
	limited := r.As(t, user)
	testenv.Eventually(t, func(ct *assert.CollectT) {
		_, err := limited.Client.ClusterID(t.Context())
		assert.NoError(ct, err)
	})
	r.Config = limited.Config
	r.serve(cleans + "}")

	dead := r.awaitDead(r.stuck("denied"), deadletter.UpdateRejected)
	assert.Contains(t, dead.Dead.Message, "add {apiGroups: [example.com], resources: [widgets]} to rbac.release")
	assert.Zero(t, r.calls.Load())
	r.AwaitGone(t, r.stuck("granted"))
}

func TestRule7AKindThatCannotBeListedKeepsEveryOwner(t *testing.T) {
	t.Parallel()
	for code, keeps := range map[int]bool{http.StatusInternalServerError: true, http.StatusForbidden: false} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			r := newRig(t)
			r.operator("Part", "parts")
			var mended atomic.Bool
			r.intercept = func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
				if strings.HasSuffix(request.URL.Path, "/parts") && !mended.Load() {
					return refusal(code, "", "no"), nil
				}
				return next.RoundTrip(request)
			}
			r.serve(cleans + "}")
			owner := r.stuck("owner")
			if keeps {
				assert.Contains(t, r.awaitWait(owner, task.Unreadable).Wait.Message, "parts")
				assert.Zero(t, r.calls.Load())
				mended.Store(true)
			}
			r.AwaitGone(t, owner)
		})
	}
}

func TestRule8ATaskOverBudgetWaitsForAPersonNotForTheWindow(t *testing.T) {
	t.Parallel()
	for budget, rule := range map[string]string{"cleanups": cleans + "}", "strips": strips + "}"} {
		t.Run(budget, func(t *testing.T) {
			r := newRig(t)
			r.budget = budget + ": 1, per: 1h"
			r.serve(rule)
			r.AwaitGone(t, r.stuck("first"))
			second := r.stuck("second")
			before := r.awaitWait(second, task.OverBudget)

			// A shorter window stands in for the passing of time.
			r.budget = budget + ": 1, per: 1ms"
			r.setRules(rule)
			waiting := r.await(second, cleanup, func(t *task.Task) bool {
				return t.Policy != before.Policy && t.Policy != "" && t.AwaitsApproval()
			})
			r.AwaitGone(t, r.stuck("later"))

			require.NoError(t, r.desk().Approve(t.Context(), waiting))
			r.AwaitGone(t, second)
			assert.Contains(t, summary(r.acts()), "Approve second Done")
		})
	}
}

func TestTasksApproveLetsASelectionThrough(t *testing.T) {
	b := newBench(t)
	s := b.Serve(t, policyOf("strips: 0", strings.Replace(strips, "[example.com/cleanup]", `["example.com/*"]`, 1)+"}"),
		"-n", b.namespace, "--include-groups", "example.com")
	meant, unmeant := b.stuck("meant"), b.stuck("unmeant", "finalizers: ["+other+"]")
	for _, object := range []*kube.Object{meant, unmeant} {
		id := s.AwaitDeadLetter(t, object).ID
		testenv.Until(t, func(ct *assert.CollectT) { assert.Contains(ct, s.Must(t, "tasks", "show", id), "tasks approve") })
	}

	assert.NotZero(t, s.Lastrites(t, "tasks", "approve", "--all").ExitCode, "it must ask")
	out := s.Must(t, "tasks", "approve", "--all", "--finalizer", cleanup, "--yes")
	assert.Equal(t, 1, strings.Count(out, "approved"))
	b.AwaitGone(t, meant)
	assert.Equal(t, []string{other}, b.Get(t, unmeant).Finalizers)
}

func TestAStripThatFellDueWithNoServiceIsAnnouncedAgainAndWaits(t *testing.T) {
	r := newRig(t)
	rule := strings.Replace(strips, "[NoHandler]", "[NoHandler], after: 1h", 1) + "}"
	r.serve(rule)
	a := r.stuck("a")
	r.awaitDead(a, deadletter.NoHandler)
	// As in a backup that is a day old.
	r.rewrite(a, func(t *task.Task) {
		t.Dead.Time = t.Dead.Time.Add(-24 * time.Hour)
		t.Dead.StripAt, t.NotBefore = t.Dead.Time.Add(time.Hour), t.Dead.Time.Add(time.Hour)
	})

	r.await(a, cleanup, func(t *task.Task) bool { return time.Until(t.Dead.StripAt) > 50*time.Minute })
	names, _ := r.published()
	assert.Equal(t, 2, strings.Count(strings.Join(names, " "), "task.escalated"))
}

func TestARollingUpdateEndsWithTheNewPolicy(t *testing.T) {
	b := newBench(t)
	flags := []string{"--nats-url", natstest.Start(t, "").URL, "-n", b.namespace, "--include-groups", "example.com"}
	old := b.Serve(t, policyOf("", `{name: r, match: {finalizers: [example.com/cleanup]}, ignore: true}`), flags...)
	b.Serve(t, policyOf("", strips+"}"), flags...)
	// The replicas share these, after the new one has looked over what there was.
	var objects []*kube.Object
	for i := range 12 {
		objects = append(objects, b.stuck(fmt.Sprint("w", i)))
	}
	old.Stop(t)
	b.AwaitGone(t, objects...)
}
