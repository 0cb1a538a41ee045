package diagnose_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/yaml"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
)

// The metadata of test objects. Every deletion began an hour before now.
const (
	deleted   = `deletionTimestamp: "2030-01-01T11:00:00Z"`
	unknown   = "example.com/cleanup"
	abandoned = "karpenter.sh/termination"
)

var (
	now          = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	errForbidden = apierrors.NewForbidden(schema.GroupResource{}, "", fmt.Errorf("not for this user"))
)

func stuckOn(finalizers ...string) string {
	return deleted + ", finalizers: [" + strings.Join(finalizers, ", ") + "]"
}

func ownedBy(owner *kube.Object, flag string) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %q, %s: true}]",
		owner.Kind.APIVersion(), owner.Kind.Kind, owner.Name, owner.UID, flag)
}

var clusterScoped = []string{
	"Namespace", "Node", "PersistentVolume", "CustomResourceDefinition", "APIService", "ClusterRole", "IngressClass", "VolumeAttachment",
	"VolumeSnapshotContent",
	"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding",
}

// cluster is a [diagnose.View] in memory. Nothing in it moves, and it serves a
// kind once it has been given an object of it.
type cluster struct {
	t *testing.T
	// namespace is where add puts objects.
	namespace string
	discovery kube.Discovery
	objects   []*kube.Object
	minor     uint

	// fail, if set, is asked before each "get", "list" and "probe".
	fail func(verb string, kind kube.Kind) error
	// admit, if set, answers dry runs.
	admit func(kube.Write) error
	// allow, if set, says what a service account may do.
	allow func(kube.Account, kube.Access) bool

	mu       sync.Mutex
	requests []string
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{t: t, minor: 34}
	for kind, apiVersion := range map[string]string{
		"Pod": "v1", "Node": "v1", "Service": "v1", "Secret": "v1", "Deployment": "apps/v1",
		"ValidatingWebhookConfiguration": "admissionregistration.k8s.io/v1",
	} {
		c.serve(apiVersion, kind)
	}
	c.enter("shop", "")
	return c
}

func (c *cluster) serve(apiVersion, name string) *kube.Served {
	gvk := schema.FromAPIVersionAndKind(apiVersion, name)
	i := slices.IndexFunc(c.discovery.Kinds, func(kind kube.Served) bool { return kind.GroupKind() == gvk.GroupKind() })
	if i >= 0 {
		return &c.discovery.Kinds[i]
	}
	kind := kube.Kind{
		Group: gvk.Group, Version: gvk.Version, Kind: name,
		Resource: strings.ToLower(name) + "s", Namespaced: !slices.Contains(clusterScoped, name),
	}
	c.discovery.Kinds = append(c.discovery.Kinds, kube.Served{Kind: kind, Versions: []string{gvk.Version}, Verbs: []string{"list", "delete"}})
	return &c.discovery.Kinds[len(c.discovery.Kinds)-1]
}

// add takes the fields of the metadata and of the body as YAML in flow style.
// An object's UID is "KIND/NAMESPACE/NAME".
func (c *cluster) add(apiVersion, kind, name, metadata, body string) *kube.Object {
	c.t.Helper()
	served := c.serve(apiVersion, kind)
	namespace := ""
	if served.Namespaced {
		namespace = c.namespace
	}
	text, err := yaml.YAMLToJSON(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: {name: %q, namespace: %q, uid: %q, %s}, %s}",
		apiVersion, kind, name, namespace, kind+"/"+namespace+"/"+name, metadata, body))
	require.NoError(c.t, err)
	object, err := kube.NewObject(served.Kind, text)
	require.NoError(c.t, err)
	c.objects = slices.DeleteFunc(c.objects, func(old *kube.Object) bool { return old.UID == object.UID })
	c.objects = append(c.objects, object)
	return object
}

// enter adds or replaces a namespace, and puts further objects in it.
func (c *cluster) enter(name, metadata string) *kube.Object {
	c.namespace = name
	return c.add("v1", "Namespace", name, metadata, "spec: {finalizers: [kubernetes]}")
}

func (c *cluster) configMap(name, metadata string) *kube.Object {
	return c.add("v1", "ConfigMap", name, metadata, "")
}

func (c *cluster) controller(name string, replicas, ready int) *kube.Object {
	return c.add("apps/v1", "Deployment", name, "", fmt.Sprintf("spec: {replicas: %d}, status: {readyReplicas: %d}", replicas, ready))
}

func (c *cluster) node(name, ready, metadata string) *kube.Object {
	return c.add("v1", "Node", name, metadata, fmt.Sprintf("status: {conditions: [{type: Ready, status: %q}]}", ready))
}

func (c *cluster) diagnoser() diagnose.Diagnoser {
	return diagnose.Diagnoser{Client: c, Now: func() time.Time { return now }}
}

// expect explains an object, which must have exactly these causes, each as "Reason Kind/name".
func (c *cluster) expect(object *kube.Object, causes ...string) *diagnose.Graph {
	c.t.Helper()
	graph, err := c.diagnoser().Explain(c.t.Context(), object)
	require.NoError(c.t, err)
	require.Equal(c.t, causes, causesOf(graph))
	for _, cause := range graph.Causes {
		require.NotEmpty(c.t, cause.Message)
		require.NotEmpty(c.t, cause.Steps.Commands, "a remedy can be pasted")
	}
	return graph
}

func causesOf(graph *diagnose.Graph) (causes []string) {
	for _, cause := range graph.Causes {
		causes = append(causes, fmt.Sprintf("%s %s/%s", cause.Reason, cause.Object.Kind, cause.Object.Name))
	}
	return causes
}

func (c *cluster) request(verb string, kind kube.Kind) error {
	c.mu.Lock()
	c.requests = append(c.requests, verb+" "+kind.Resource)
	c.mu.Unlock()
	if c.fail == nil {
		return nil
	}
	return c.fail(verb, kind)
}

// forbid refuses every read of a kind.
func (c *cluster) forbid(name string) {
	c.fail = func(_ string, kind kube.Kind) error {
		if kind.Kind == name {
			return errForbidden
		}
		return nil
	}
}

func (c *cluster) Discover(context.Context) (kube.Discovery, error) { return c.discovery, nil }

func (c *cluster) Find(context.Context, schema.GroupKind) (kube.Served, error) {
	_ = c.request("find", kube.Kind{})
	return kube.Served{}, kube.ErrNoSuchKind
}

func (c *cluster) Version(context.Context) (*version.Version, error) {
	return version.MajorMinor(1, c.minor), nil
}

func (c *cluster) Get(_ context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	if err := c.request("get", kind); err != nil {
		return nil, err
	}
	for _, object := range c.matching(kind, kube.Query{Namespace: namespace}) {
		if object.Name == name {
			return object, nil
		}
	}
	return nil, kube.ErrNotFound
}

func (c *cluster) ListMetadata(ctx context.Context, kind kube.Kind, query kube.Query) (objects []*kube.Object, err error) {
	err = c.Each(ctx, kind, query, func(object *kube.Object) {
		object.Body = nil
		objects = append(objects, object)
	})
	return objects, err
}

func (c *cluster) Each(_ context.Context, kind kube.Kind, query kube.Query, visit func(*kube.Object)) error {
	if err := c.request("list", kind); err != nil {
		return err
	}
	for _, object := range c.matching(kind, query) {
		visit(object)
	}
	return nil
}

func (c *cluster) matching(kind kube.Kind, query kube.Query) (copies []*kube.Object) {
	for _, object := range c.objects {
		inScope := !kind.Namespaced || query.Namespace == "" || object.Namespace == query.Namespace
		if object.Kind.Is(kind) && inScope && hasField(object, query.Fields) {
			copies = append(copies, &kube.Object{Kind: kind, ObjectMeta: object.ObjectMeta, Body: object.Body})
		}
	}
	return copies
}

func hasField(object *kube.Object, selector string) bool {
	path, wanted, selects := strings.Cut(selector, "=")
	if !selects {
		return true
	}
	var body map[string]any
	_ = object.Decode(&body)
	value, _, _ := unstructured.NestedString(body, strings.Split(path, ".")...)
	return value == wanted
}

func (c *cluster) DryRun(_ context.Context, write kube.Write) error {
	_ = c.request("dry-run", write.Object.Kind)
	if c.admit == nil {
		return nil
	}
	return c.admit(write)
}

func (c *cluster) AllowedTo(_ context.Context, account kube.Account, access kube.Access) (bool, error) {
	err := c.request("review", kube.Kind{Kind: "SubjectAccessReview"})
	return err == nil && (c.allow == nil || c.allow(account, access)), err
}

func (c *cluster) ProbeCache(_ context.Context, kind kube.Kind, _ string) error {
	return c.request("probe", kind)
}

func each(t *testing.T, tests map[string]func(*testing.T, *cluster)) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) { test(t, newCluster(t)) })
	}
}
