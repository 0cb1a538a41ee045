package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/catalog/inuse"
	"github.com/lastrites/lastrites/internal/expr"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/memo"
)

// fewReads is how many objects or namespaces of a kind are read one by one
// before a wider list takes over, which keeps requests from growing with them.
// manyReads is the same where that list is forbidden, or may be very large.
const (
	fewReads  = 4
	manyReads = 40
)

var (
	pods     = schema.GroupKind{Kind: "Pod"}
	nodes    = schema.GroupKind{Kind: "Node"}
	services = schema.GroupKind{Kind: "Service"}
	claims   = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	volumes  = schema.GroupKind{Kind: "PersistentVolume"}
)

// snapshot reads each thing from the view once, when it is first wanted, and
// remembers failures too. Lists may run side by side; all else takes turns.
type snapshot struct {
	Diagnoser
	ctx       context.Context
	discovery kube.Discovery
	served    map[schema.GroupKind]kube.Served
	// future is set if the view is of a deletion that has not happened, of which no request can tell.
	future *future

	lists    memo.Map[listKey, *listing]
	byField  memo.Map[listKey, map[string][]*kube.Object]
	narrowed memo.Map[listKey, *atomic.Int32]
	// hung holds the error of each aggregated API whose list timed out.
	hung sync.Map

	gets        memo.Map[objectKey, *kube.Object]
	getCount    map[schema.GroupKind]int
	unserved    memo.Map[schema.GroupKind, kube.Served]
	inventories memo.Map[string, inventory]
	warned      memo.Map[string, map[types.UID][]corev1.Event]
	crds        memo.Map[schema.GroupKind, *crd]
	conversions memo.Map[kube.Kind, error]
	caches      memo.Map[kube.Kind, error]
	endpoints   memo.Map[types.NamespacedName, serviceState]
	controllers memo.Map[controllerKey, candidates]
	rights      memo.Map[right, bool]
	servers     memo.Map[types.NamespacedName, []*workload]
	bindings    memo.Map[string, []binding]
	grants      memo.Map[right, []grant]
	programs    memo.Map[string, *expr.Program]

	workloads   func() ([]*workload, error)
	apiServices func() (map[string]*apiService, error)
	admission   func() *admission
	version     func() (*version.Version, error)
	users       inuse.Finder
}

type objectKey struct {
	kind            schema.GroupKind
	namespace, name string
}

func (d Diagnoser) withDefaults() Diagnoser {
	d.Timeout = cmp.Or(d.Timeout, DefaultTimeout)
	d.Command = cmp.Or(d.Command, "lastrites")
	if d.Catalog == nil {
		d.Catalog = catalog.Builtin()
	}
	if d.Now == nil {
		d.Now = time.Now
	}
	return d
}

func (d Diagnoser) newSnapshot(ctx context.Context) (*snapshot, error) {
	d = d.withDefaults()
	s := &snapshot{Diagnoser: d, ctx: ctx, served: map[schema.GroupKind]kube.Served{}, getCount: map[schema.GroupKind]int{}}
	var err error
	s.discovery, err = inTime(s, d.Client.Discover)
	if err != nil {
		return nil, err
	}
	for _, kind := range s.discovery.Kinds {
		s.served[kind.GroupKind()] = kind
	}
	s.workloads = sync.OnceValues(s.readWorkloads)
	s.apiServices = sync.OnceValues(s.readAPIServices)
	s.admission = sync.OnceValue(s.readAdmission)
	s.version = sync.OnceValues(func() (*version.Version, error) { return inTime(s, d.Client.Version) })
	s.users = inuse.Finder{Discovery: s.discovery, Find: s.findUnserved, List: s.listUsers}
	return s, nil
}

// inTime bounds one request.
func inTime[T any](s *snapshot, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(s.ctx, s.Timeout)
	defer cancel()
	return request(ctx)
}

// kind gives [kube.ErrNoSuchKind] unless discovery failed for the kind's group.
func (s *snapshot) kind(kind schema.GroupKind) (kube.Served, error) {
	if served, ok := s.served[kind]; ok {
		return served, nil
	}
	return kube.Served{}, cmp.Or(s.discovery.FailureOf(kind.Group), fmt.Errorf("%s: %w", kind, kube.ErrNoSuchKind))
}

// findUnserved has the view prove, once, that a kind which discovery lacks does not exist.
func (s *snapshot) findUnserved(ctx context.Context, kind schema.GroupKind) (kube.Served, error) {
	return s.unserved.Get(kind, func() (kube.Served, error) { return s.Client.Find(ctx, kind) })
}

// find reads one object with its body. A Secret comes without.
func (s *snapshot) find(groupKind schema.GroupKind, namespace, name string) (*kube.Object, error) {
	kind, err := s.kind(groupKind)
	if err != nil {
		return nil, err
	}
	key := keyOf(named(kind.Kind, namespace, name))
	// CRDs are too large to list with their bodies.
	few := s.getCount[groupKind] < fewReads || kind.Is(kube.CRDs)
	if !s.gets.Has(key) && (!few || kind.Is(kube.Secrets)) {
		list := s.list(kind, namespace, !kind.Is(kube.Secrets))
		mayGet := few || (apierrors.IsForbidden(list.err) && s.getCount[groupKind] <= manyReads)
		switch found := list.byKey()[key]; {
		case len(found) > 0:
			return found[0], nil
		case list.err == nil && !kind.Is(kube.Namespaces):
			return nil, fmt.Errorf("%s %q %w", kind, name, kube.ErrNotFound)
		case list.err != nil && !mayGet:
			return nil, list.err
		}
		// A namespace may be newer than the list, and a user may get what they may not list.
	}
	return s.gets.Get(key, func() (*kube.Object, error) {
		s.getCount[groupKind]++
		object, err := s.read(kind, key.namespace, name)
		if err == nil && kind.Is(kube.Secrets) {
			object.Body = nil
		}
		return object, err
	})
}

var errSecret = errors.New("the data of Secrets is not read")

// withBody returns the object with its body, or as it is and with an error.
func (s *snapshot) withBody(object *kube.Object) (*kube.Object, error) {
	if object.Body != nil {
		return object, nil
	}
	if object.Kind.Is(kube.Secrets) {
		return object, errSecret
	}
	full, err := s.find(object.Kind.GroupKind(), object.Namespace, object.Name)
	if err != nil {
		return object, err
	}
	if full.UID != object.UID {
		return object, fmt.Errorf("%s %w", object, kube.ErrNotFound)
	}
	return full, nil
}

// read gets one object in whichever version it can be read. Under a dead
// conversion webhook that is only the version in which it is stored.
func (s *snapshot) read(kind kube.Served, namespace, name string) (*kube.Object, error) {
	object, _, err := inAnyVersion(kind, func(kind kube.Kind) (*kube.Object, error) { return s.get(kind, namespace, name) })
	return object, err
}

func (s *snapshot) get(kind kube.Kind, namespace, name string) (*kube.Object, error) {
	return inTime(s, func(ctx context.Context) (*kube.Object, error) { return s.Client.Get(ctx, kind, namespace, name) })
}

type result[T any] struct {
	value T
	err   error
}

// inAnyVersion falls back on a kind's other versions, side by side, when the
// first fails or hangs as conversion does. It also returns that first failure.
func inAnyVersion[T any](kind kube.Served, read func(kube.Kind) (T, error)) (value T, first, err error) {
	value, first = read(kind.Kind)
	if !kube.ConversionFailed(first) && !timedOut(first) {
		return value, first, first
	}
	others := batch.Map(parallelLists, kind.Versions[1:], func(version string) result[T] {
		value, err := read(kind.At(version))
		return result[T]{value, err}
	})
	for _, other := range others {
		if other.err == nil {
			return other.value, first, nil
		}
	}
	return value, first, first
}

func timedOut(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err)
}
