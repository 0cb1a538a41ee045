package diagnose

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/catalog/inuse"
	"github.com/lastrites/lastrites/internal/kube"
)

// fewReads is how many objects or namespaces of a kind are read one by one
// before a wider list takes over, which keeps requests from growing with them.
const fewReads = 4

var (
	pods     = schema.GroupKind{Kind: "Pod"}
	nodes    = schema.GroupKind{Kind: "Node"}
	services = schema.GroupKind{Kind: "Service"}
	claims   = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	volumes  = schema.GroupKind{Kind: "PersistentVolume"}
)

// snapshot reads each thing once, when it is first wanted, and remembers
// failures too. Lists may run side by side; all else belongs to one walk at a time.
type snapshot struct {
	Diagnoser
	discovery kube.Discovery
	served    map[schema.GroupKind]kube.Served

	lists memo[listKey, *listing]
	// hung holds the error of each aggregated API whose list timed out.
	hung sync.Map

	gets        memo[objectKey, result[*kube.Object]]
	inventories memo[string, inventory]
	warned      memo[string, result[map[types.UID][]string]]
	definitions memo[schema.GroupKind, result[*definition]]
	conversions memo[kube.Kind, error]
	caches      memo[kube.Kind, error]
	endpoints   memo[types.NamespacedName, serviceState]
	controllers memo[controllerKey, controllerState]
	workloads   memo[struct{}, result[[]*workload]]
	admission   memo[struct{}, *admission]
	apiServices memo[struct{}, result[map[string]*apiService]]
	programs    memo[string, program]
	podsFirst   memo[struct{}, bool]

	users     inuse.Finder
	getCount  map[schema.GroupKind]int
	trials    map[string]*trials
	trialTime time.Duration
}

type objectKey struct {
	kind schema.GroupKind
	types.NamespacedName
}

type result[T any] struct {
	value T
	err   error
}

func resultOf[T any](value T, err error) result[T] { return result[T]{value, err} }

// memo computes each key's value once.
type memo[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]func() V
}

func (m *memo[K, V]) get(key K, compute func() V) V {
	m.mu.Lock()
	value, known := m.values[key]
	if !known {
		if m.values == nil {
			m.values = map[K]func() V{}
		}
		value = sync.OnceValue(compute)
		m.values[key] = value
	}
	m.mu.Unlock()
	return value()
}

func (m *memo[K, V]) has(key K) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.values[key] != nil
}

func newSnapshot(d Diagnoser, discovery kube.Discovery) *snapshot {
	s := &snapshot{
		Diagnoser: d, discovery: discovery, served: map[schema.GroupKind]kube.Served{},
		getCount: map[schema.GroupKind]int{}, trials: map[string]*trials{},
	}
	s.users = inuse.Finder{Discovery: discovery, Find: d.Client.Find, List: s.listUsers}
	for _, kind := range discovery.Kinds {
		s.served[kind.GroupKind()] = kind
	}
	return s
}

// kind gives [kube.ErrNoSuchKind] unless discovery failed for the kind's group.
func (s *snapshot) kind(kind schema.GroupKind) (kube.Served, error) {
	if served, ok := s.served[kind]; ok {
		return served, nil
	}
	for version, err := range s.discovery.Failed {
		if version.Group == kind.Group {
			return kube.Served{}, fmt.Errorf("discover %s: %w", version, err)
		}
	}
	return kube.Served{}, fmt.Errorf("%s: %w", kind, kube.ErrNoSuchKind)
}

// find reads one object with its body. A Secret comes without.
func (s *snapshot) find(ctx context.Context, groupKind schema.GroupKind, namespace, name string) (*kube.Object, error) {
	kind, err := s.kind(groupKind)
	if err != nil {
		return nil, err
	}
	if !kind.Namespaced {
		namespace = ""
	}
	key := objectKey{groupKind, types.NamespacedName{Namespace: namespace, Name: name}}
	// CRDs are too large to list with their bodies.
	few := s.getCount[groupKind] < fewReads || kind.Is(kube.CRDs)
	if !s.gets.has(key) && (!few || kind.Is(kube.Secrets)) {
		list := s.list(ctx, kind, namespace, !kind.Is(kube.Secrets))
		switch object := list.named()[key.NamespacedName]; {
		case object != nil:
			return object, nil
		case list.err == nil && !kind.Is(kube.Namespaces):
			return nil, fmt.Errorf("%s %q %w", kind, name, kube.ErrNotFound)
		case list.err != nil && !few && (!apierrors.IsForbidden(list.err) || s.getCount[groupKind] > 10*fewReads):
			return nil, list.err
		}
		// A namespace may be newer than the list, and a user may get what they may not list.
	}
	found := s.gets.get(key, func() result[*kube.Object] {
		s.getCount[groupKind]++
		object, err := s.read(ctx, kind, namespace, name)
		if err == nil && kind.Is(kube.Secrets) {
			object.Body = nil
		}
		return resultOf(object, err)
	})
	return found.value, found.err
}

// withBody returns the object with its body, or as it is and with an error.
func (s *snapshot) withBody(ctx context.Context, object *kube.Object) (*kube.Object, error) {
	if object.Body != nil {
		return object, nil
	}
	if object.Kind.Is(kube.Secrets) {
		return object, errSecret
	}
	full, err := s.find(ctx, object.Kind.GroupKind(), object.Namespace, object.Name)
	if err != nil {
		return object, err
	}
	if full.UID != object.UID {
		return object, fmt.Errorf("%s %w", object, kube.ErrNotFound)
	}
	return full, nil
}

var errSecret = errors.New("the data of Secrets is not read")

// read gets one object in whichever version it can be read. Under a dead
// conversion webhook that is only the version in which it is stored.
func (s *snapshot) read(ctx context.Context, kind kube.Served, namespace, name string) (*kube.Object, error) {
	object, _, err := inAnyVersion(kind, func(kind kube.Kind) (*kube.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, s.Timeout)
		defer cancel()
		return s.Client.Get(ctx, kind, namespace, name)
	})
	return object, err
}

// inAnyVersion falls back on a kind's other versions, side by side, when the
// first fails as conversion does. It also returns that first failure.
func inAnyVersion[T any](kind kube.Served, read func(kube.Kind) (T, error)) (value T, first, err error) {
	if value, first = read(kind.Kind); !conversionFailed(first) && !timedOut(first) {
		return value, first, first
	}
	others := make([]result[T], len(kind.Versions))
	var all sync.WaitGroup
	for i, version := range kind.Versions {
		if others[i].err = first; version != kind.Version {
			all.Go(func() { others[i] = resultOf(read(kind.At(version))) })
		}
	}
	all.Wait()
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
