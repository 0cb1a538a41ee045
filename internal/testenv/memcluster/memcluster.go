// Package memcluster is just enough of an API server, in memory, to test decisions
// under testing/synctest. It has no controllers and no watches: what depends on
// Kubernetes' own behaviour is tested on a real one.
package memcluster

import (
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/lastrites/lastrites/internal/kube"
)

// Cluster holds objects. Set Fail and Denied only while no request is under way.
type Cluster struct {
	Client *kube.Client
	// Fail, if set, sees each request first, and may answer it with an API error.
	Fail func(*http.Request) error
	// Denied has access reviews say no.
	Denied bool

	t     testing.TB
	kinds []kube.Kind

	mu       sync.Mutex
	objects  map[key]*unstructured.Unstructured
	revision int
	requests int
}

type key struct {
	kind            kube.Kind
	namespace, name string
}

func keyOf(object *kube.Object) key { return key{object.Kind, object.Namespace, object.Name} }

// New serves some kinds, besides Namespaces, Secrets, Events and CRDs.
func New(t testing.TB, kinds ...kube.Kind) *Cluster {
	kinds = append(kinds, kube.Namespaces, kube.Secrets, kube.Events, kube.CRDs)
	c := &Cluster{t: t, kinds: kinds, objects: map[key]*unstructured.Unstructured{}}
	client, err := kube.New(&rest.Config{Host: "http://cluster.invalid", Transport: c})
	require.NoError(t, err)
	c.Client = client
	return c
}

// Add stores an object, given as YAML without its type, in place of any of that name.
func (c *Cluster) Add(kind kube.Kind, format string, args ...any) *kube.Object {
	object := &unstructured.Unstructured{}
	require.NoError(c.t, yaml.Unmarshal(fmt.Appendf(nil, format, args...), &object.Object))
	object.SetAPIVersion(kind.APIVersion())
	object.SetKind(kind.Kind)
	object.SetCreationTimestamp(metav1.Now())
	c.mu.Lock()
	defer c.mu.Unlock()
	object.SetUID(types.UID("uid-" + strconv.Itoa(c.revision)))
	return c.store(kind, object)
}

// Patch applies a merge patch, given as YAML.
func (c *Cluster) Patch(object *kube.Object, patch string) *kube.Object {
	body, err := yaml.YAMLToJSON([]byte(patch))
	require.NoError(c.t, err)
	c.mu.Lock()
	defer c.mu.Unlock()
	patched, err := c.patch(keyOf(object), body)
	require.NoError(c.t, err)
	return patched
}

// Delete marks an object as being deleted, and removes one that has no finalizer.
func (c *Cluster) Delete(object *kube.Object) *kube.Object {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.delete(keyOf(object))
}

// Finalizers is nil for an object that is gone.
func (c *Cluster) Finalizers(object *kube.Object) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if stored := c.objects[keyOf(object)]; stored != nil {
		return stored.GetFinalizers()
	}
	return nil
}

// Requests counts those so far.
func (c *Cluster) Requests() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.requests
}

func (c *Cluster) delete(at key) *kube.Object {
	c.objects[at].SetDeletionTimestamp(new(metav1.Now()))
	return c.store(at.kind, c.objects[at])
}

func (c *Cluster) store(kind kube.Kind, stored *unstructured.Unstructured) *kube.Object {
	c.revision++
	stored.SetResourceVersion(strconv.Itoa(c.revision))
	body, err := stored.MarshalJSON()
	require.NoError(c.t, err)
	object, err := kube.NewObject(kind, body)
	require.NoError(c.t, err)
	c.objects[keyOf(object)] = stored
	if object.Terminating() && len(object.AllFinalizers()) == 0 {
		delete(c.objects, keyOf(object))
	}
	return object
}
