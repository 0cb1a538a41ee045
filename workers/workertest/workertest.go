// Package workertest checks that a handler keeps the contract of
// [workers.Handler] in the situations that lastrites will put it in.
package workertest

import (
	"testing"
	"time"

	"github.com/lastrites/lastrites/workers"
)

const defaultTimeout = 2 * time.Minute

// Fixture is a handler and one thing in its backend that needs cleaning up.
// Its functions are never called at the same time as each other.
type Fixture struct {
	Handler workers.Handler
	// Request is passed to every call as it is, Kubernetes included.
	Request workers.Request
	// Exists asks the backend, not the handler, whether anything that the
	// finalizer guards is still there.
	Exists func() bool
	// Remove deletes all of that behind the handler's back.
	Remove func()
	// Verify, if set, ends each check. It reports damage that Exists cannot
	// see, such as a neighbour deleted or a refund paid twice.
	Verify func() error
	// Timeout is how long a cleanup may take, pending answers included, and how
	// long a cancelled call may take to return. Zero means two minutes.
	Timeout time.Duration
}

// Run calls a handler twice, concurrently, after cancellation, and for a
// resource that is already gone. Each is a subtest, with a fixture of its own
// from setUp, which may call t.Parallel.
//
// No call may panic, give up for good, or answer [workers.Cleaned] while the
// resource exists. Only a call that races another, or is cancelled, may fail.
//
//	workertest.Run(t, func(t *testing.T) workertest.Fixture {
//		id := cloud.CreateBucket(t)
//		return workertest.Fixture{
//			Handler: buckets.New(cloud),
//			Request: workers.Request{Object: events.ObjectReference{UID: id}},
//			Exists:  func() bool { return cloud.HasBucket(id) },
//			Remove:  func() { cloud.DeleteBucket(id) },
//		}
//	})
func Run(t *testing.T, setUp func(t *testing.T) Fixture) {
	t.Helper()
	for _, check := range checks {
		t.Run(check.name, func(t *testing.T) {
			if err := check.run(t.Context(), setUp(t)); err != nil {
				t.Error(err)
			}
		})
	}
}
