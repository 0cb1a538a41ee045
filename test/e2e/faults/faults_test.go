//go:build e2e && linux

package faults

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/natstest"
)

func sharedWorld(t *testing.T) *world {
	t.Parallel()
	return newWorld(t, testenv.SharedCluster(t))
}

func TestEachRoleIsKilled(t *testing.T) {
	w, nats := sharedWorld(t), natstest.StartCluster(t, 1)
	var roles []*testenv.Service
	for _, role := range []string{"watcher", "workers", "deadletter"} {
		roles = append(roles, w.serve("--nats-url", nats.URL, "--roles", role))
	}
	for _, i := range w.random.Perm(len(roles)) {
		w.underLoad()
		roles[i].Kill(t)
		roles[i].Start(t)
	}
	w.check(roles[0])
}

func TestAKillBetweenIntentAndOutcome(t *testing.T) {
	w := sharedWorld(t)
	service := w.serve()
	for _, arrives := range []bool{false, true} {
		w.atNextPatch(func(forward func()) {
			_ = syscall.Kill(service.PID(), syscall.SIGSTOP)
			if arrives {
				forward()
			}
			_ = syscall.Kill(service.PID(), syscall.SIGKILL)
		})
		service.Wait(t)
		service.Start(t)
	}
	w.check(service)
}

func TestAPausedWorkerResumesAfterItsTasksMovedOn(t *testing.T) {
	w, nats := sharedWorld(t), natstest.StartCluster(t, 1)
	rest := w.serve("--nats-url", nats.URL, "--roles", "watcher,deadletter")
	sleeper := w.serve("--nats-url", nats.URL, "--roles", "workers")
	w.underLoad()
	sleeper.Signal(t, syscall.SIGSTOP)
	successor := w.serve("--nats-url", nats.URL, "--roles", "workers")
	w.settle(rest)

	sleeper.Signal(t, syscall.SIGCONT)
	successor.Stop(t)
	w.load()
	w.check(rest)
}

func TestTheNATSLeaderIsLost(t *testing.T) {
	w, nats := sharedWorld(t), natstest.StartCluster(t, 3)
	service := w.serve("--nats-url", nats.URL, "--nats-replicas", "3")
	leader := nats.Leader(t, "LASTRITES_LEDGER")
	w.underLoad()
	leader.Kill()
	w.check(service)
}

func TestNATSIsDownForAMinute(t *testing.T) {
	w, nats := sharedWorld(t), natstest.StartCluster(t, 1)
	service := w.serve("--nats-url", nats.URL)
	w.underLoad()
	nats.Nodes[0].Kill()
	back := time.After(time.Minute)
	during := w.load()
	<-back
	for _, object := range during {
		assert.Contains(t, w.Get(t, object).Finalizers, cleanup, "no ledger, no patch")
	}
	nats.Nodes[0].Start(t)
	w.check(service)
}

// A wipe loses the ledger and what the budgets have spent, and no task.
func TestTheWholeStoreIsWiped(t *testing.T) {
	w, nats := sharedWorld(t), natstest.StartCluster(t, 1)
	service, node := w.serve("--nats-url", nats.URL), nats.Nodes[0]
	first := w.create(easy + "-first")
	w.Delete(t, first)
	w.AwaitGone(t, first)
	// A scrape has the service count the ledger, so that it knows what the wipe took.
	service.HTTP("/metrics")
	w.underLoad()
	node.Kill()
	testenv.Eventually(t, func(ct *assert.CollectT) {
		status, _ := service.HTTP("/readyz")
		assert.Equal(ct, http.StatusServiceUnavailable, status)
	})
	w.load()
	require.NoError(t, os.RemoveAll(node.Dir))
	current := w.current(t)
	w.mu.Lock()
	for _, object := range w.objects {
		now := current[object.UID]
		w.removedByOthers[object.UID] = now == nil || !slices.Contains(now.Finalizers, cleanup)
	}
	w.mu.Unlock()
	node.Start(t)
	testenv.Eventually(t, func(ct *assert.CollectT) {
		assert.Contains(ct, service.Lastrites(t, "ledger", "list").Stderr, "the ledger has lost")
	})
	service.Must(t, "ledger", "accept-loss", "--yes")
	w.check(service)
}

func TestTheDiskFills(t *testing.T) {
	w := sharedWorld(t)
	service := w.serve()
	// A limit on file size stands in for the disk, and needs no privilege.
	limit := uint64(100+w.random.IntN(50)) << 10
	require.NoError(t, unix.Prlimit(service.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: limit, Max: limit}, nil))
	w.load()
	require.Equal(t, 1, service.Wait(t))
	service.Start(t)
	w.check(service)
}

func TestTheAPIServerRestartsAndItsWatchesExpire(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.OwnCluster(t))
	service := w.serve()
	w.underLoad()
	// What is deleted now has left the watch cache by the time the service resumes.
	service.Signal(t, syscall.SIGSTOP)
	require.NoError(t, w.Plane.RestartAPIServer(t.Context(), func() {}))
	w.load()
	require.NoError(t, w.Plane.RestartAPIServer(t.Context(), func() { service.Signal(t, syscall.SIGCONT) }))
	w.check(service)
}

// release takes every finalizer off, as an impatient person does.
func (w *world) release(objects ...*kube.Object) {
	for _, object := range objects {
		w.mu.Lock()
		w.removedByOthers[object.UID] = true
		w.mu.Unlock()
		_, err := w.Client.MergePatch(w.t.Context(), object, struct {
			Metadata struct {
				Finalizers []string `json:"finalizers"`
			} `json:"metadata"`
		}{})
		if !apierrors.IsNotFound(err) {
			require.NoError(w.t, err)
		}
	}
}

func TestTheCRDIsDeletedAndRecreated(t *testing.T) {
	w := sharedWorld(t)
	w.policy = strings.Replace(w.policy, "after: 0s", "after: 0s, whenCRDDeleted: Clean", 1)
	service := w.serve()
	crd, err := w.Client.Get(t.Context(), kube.CRDs, "", w.widgets.String())
	require.NoError(t, err)
	// Nothing that is lost is loaded yet, so that the budget is whole afterwards.
	var first []*kube.Object
	for i := range 20 {
		first = append(first, w.create(fmt.Sprint([]string{easy, broken}[i%2], "-first", i)))
	}
	w.Delete(t, crd)
	require.Eventually(t, func() bool { return w.callCount() > 5 }, testenv.Patience, time.Millisecond)
	w.release(first...)
	w.AwaitGone(t, crd)

	w.CRD(t, w.widgets.Group, "v1", "Widget", "widgets")
	w.load()
	w.check(service)
}

func TestObjectsAreRecreatedUnderTheirNames(t *testing.T) {
	w := sharedWorld(t)
	service := w.serve()
	for _, object := range w.underLoad() {
		if fateOf(object.Name) != lost {
			w.release(object)
			w.create(object.Name)
		}
	}
	w.check(service)
}

func TestAnotherControllerEditsFinalizersMeanwhile(t *testing.T) {
	w := sharedWorld(t)
	service := w.serve()
	var objects []*kube.Object
	for i := range 20 {
		object := w.create(fmt.Sprint(shared, "-busy", i))
		objects = append(objects, w.Patch(t, object, "{metadata: {finalizers: [x.io/1, x.io/2, %s, x.io/3, %s, x.io/4]}}", foreign, cleanup))
	}
	w.Delete(t, objects...)
	for own := 1; own <= 4; own++ {
		for _, object := range objects {
			require.Eventually(t, func() bool {
				now := w.Get(t, object)
				var patch struct {
					Metadata struct {
						kube.Precondition
						Finalizers []string `json:"finalizers"`
					} `json:"metadata"`
				}
				i := slices.Index(now.Finalizers, fmt.Sprint("x.io/", own))
				if !assert.GreaterOrEqual(t, i, 0, "%s lost another's finalizer", now.Name) {
					return true
				}
				patch.Metadata.Precondition, patch.Metadata.Finalizers = now.Unchanged(), slices.Delete(now.Finalizers, i, i+1)
				_, err := w.Client.MergePatch(t.Context(), now, patch)
				return err == nil
			}, testenv.Patience, time.Millisecond)
		}
	}
	w.load()
	w.check(service)
}

func TestTwoOfEverythingAtOnce(t *testing.T) {
	w, nats := sharedWorld(t), natstest.StartCluster(t, 1)
	first := w.serve("--nats-url", nats.URL)
	w.serve("--nats-url", nats.URL)
	w.load()
	w.load()
	w.check(first)
}
