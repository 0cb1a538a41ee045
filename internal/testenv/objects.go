package testenv

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/lastrites/lastrites/internal/kube"
)

// Patience is long because a loaded machine is slow; a passing test never spends it.
const Patience = 2 * time.Minute

// Eventually waits until check makes no failed assertion.
func Eventually(t testing.TB, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, Patience, 50*time.Millisecond)
}

// Namespace creates a namespace of the test's own.
func (c *Cluster) Namespace(t testing.TB) string {
	t.Helper()
	return c.Create(t, "{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", Unique("test")).Name
}

// CRD defines a namespaced kind that accepts any fields, and waits until it is served.
func (c *Cluster) CRD(t testing.TB, group, version, kind, plural string) kube.Kind {
	t.Helper()
	crd := c.Create(t, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[4]s.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[4]s}
  versions:
  - {name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`, group, version, kind, plural)
	defined := kube.Kind{Group: group, Version: version, Kind: kind, Resource: plural, Namespaced: true}
	Eventually(t, func(ct *assert.CollectT) {
		// Find may remember an earlier CRD of this name, and one that is deleted before it is established waits for no object.
		current, err := c.Client.Get(t.Context(), kube.CRDs, "", crd.Name)
		require.NoError(ct, err)
		assert.Equal(ct, "True", gjson.GetBytes(current.Body, `status.conditions.#(type=="Established").status`).Str)
		_, err = c.Client.Find(t.Context(), defined.GroupKind())
		assert.NoError(ct, err)
	})
	return defined
}

// Create makes every object of a YAML manifest and returns the last. It waits
// for a kind whose CRD is new.
func (c *Cluster) Create(t testing.TB, format string, args ...any) *kube.Object {
	t.Helper()
	documents := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(fmt.Sprintf(format, args...))))
	var last *kube.Object
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return last
		}
		require.NoError(t, err)
		if body := toJSON(t, string(document)); string(body) != "null" {
			last = c.create(t, body)
		}
	}
}

func (c *Cluster) create(t testing.TB, body []byte) *kube.Object {
	t.Helper()
	var head metav1.PartialObjectMetadata
	require.NoError(t, json.Unmarshal(body, &head))
	wanted := head.GroupVersionKind()
	for deadline := time.Now().Add(Patience); ; time.Sleep(50 * time.Millisecond) {
		served, err := c.Client.Find(t.Context(), wanted.GroupKind())
		if err == nil {
			served.Version = wanted.Version
			var stored []byte
			stored, err = kube.Do(t.Context(), served.Request(c.Client.REST.Post(), head.Namespace).Body(body))
			if err == nil {
				return decode(t, served.Kind, stored)
			}
		}
		if notYetServed := served.Resource == "" || apierrors.IsNotFound(err); !notYetServed || time.Now().After(deadline) {
			require.NoError(t, err)
		}
	}
}

// Patch applies a merge patch, written as YAML.
func (c *Cluster) Patch(t testing.TB, object *kube.Object, format string, args ...any) *kube.Object {
	t.Helper()
	return c.patch(t, object, fmt.Sprintf(format, args...))
}

// PatchStatus is Patch for the status subresource.
func (c *Cluster) PatchStatus(t testing.TB, object *kube.Object, format string, args ...any) *kube.Object {
	t.Helper()
	return c.patch(t, object, fmt.Sprintf(format, args...), "status")
}

func (c *Cluster) patch(t testing.TB, object *kube.Object, patch string, subresource ...string) *kube.Object {
	t.Helper()
	body, err := kube.Do(t.Context(), object.Kind.Request(c.Client.REST.Patch(types.MergePatchType), object.Namespace).
		Name(object.Name).SubResource(subresource...).Body(toJSON(t, patch)))
	require.NoError(t, err)
	return decode(t, object.Kind, body)
}

// Delete asks for deletion in the background and does not wait.
func (c *Cluster) Delete(t testing.TB, objects ...*kube.Object) {
	t.Helper()
	for _, object := range objects {
		c.DeleteWith(t, object, metav1.DeleteOptions{})
	}
}

// DeleteWith is Delete with a propagation policy or a grace period.
func (c *Cluster) DeleteWith(t testing.TB, object *kube.Object, options metav1.DeleteOptions) {
	t.Helper()
	require.NoError(t, c.Client.Metadata().Resource(object.Kind.GVR()).Namespace(object.Namespace).Delete(t.Context(), object.Name, options))
}

// Get reads an object again. It must still exist.
func (c *Cluster) Get(t testing.TB, object *kube.Object) *kube.Object {
	t.Helper()
	current, err := c.Client.Get(t.Context(), object.Kind, object.Namespace, object.Name)
	require.NoError(t, err)
	return current
}

// AwaitGone waits until the objects no longer exist.
func (c *Cluster) AwaitGone(t testing.TB, objects ...*kube.Object) {
	t.Helper()
	for _, object := range objects {
		Eventually(t, func(ct *assert.CollectT) {
			_, err := c.Client.Get(t.Context(), object.Kind, object.Namespace, object.Name)
			assert.True(ct, kube.Absent(err), "%s is still there (error: %v)", object, err)
		})
	}
}

func toJSON(t testing.TB, text string) []byte {
	t.Helper()
	var body json.RawMessage
	require.NoError(t, yaml.Unmarshal([]byte(text), &body))
	if body == nil {
		return []byte("null")
	}
	return body
}

func decode(t testing.TB, kind kube.Kind, body []byte) *kube.Object {
	t.Helper()
	object, err := kube.NewObject(kind, body)
	require.NoError(t, err)
	return object
}
