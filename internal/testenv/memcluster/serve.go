package memcluster

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apidiscovery "k8s.io/api/apidiscovery/v2"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/lastrites/lastrites/internal/kube"
)

var resourcePath = regexp.MustCompile(`^/(?:api|apis/([^/]+))/[^/]+(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?$`)

// RoundTrip answers the client's requests.
func (c *Cluster) RoundTrip(request *http.Request) (*http.Response, error) {
	response := httptest.NewRecorder()
	response.Header().Set("Content-Type", "application/json")
	if request.URL.Path == "/api" || request.URL.Path == "/apis" {
		response.Header().Set("Content-Type", discovery.AcceptV2)
	}
	answer, err := c.answer(request)
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		refusal.ErrStatus.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
		response.WriteHeader(int(refusal.ErrStatus.Code))
		answer = refusal.ErrStatus
	} else if err != nil {
		return nil, err
	}
	err = json.NewEncoder(response).Encode(answer)
	return response.Result(), err
}

func (c *Cluster) answer(request *http.Request) (any, error) {
	if c.Fail != nil {
		if err := c.Fail(request); err != nil {
			return nil, err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests++
	path := resourcePath.FindStringSubmatch(request.URL.Path)
	if path == nil {
		return c.discovery(request.URL.Path == "/api"), nil
	}
	resource := schema.GroupResource{Group: path[1], Resource: path[3]}
	i := slices.IndexFunc(c.kinds, func(kind kube.Kind) bool { return kind.GVR().GroupResource() == resource })
	switch {
	case request.Method == http.MethodPost:
		return authorizationv1.SelfSubjectAccessReview{Status: authorizationv1.SubjectAccessReviewStatus{Allowed: !c.Denied}}, nil
	case i < 0:
		return nil, apierrors.NewNotFound(resource, "")
	}
	at := key{kind: c.kinds[i], namespace: path[2], name: path[4]}
	switch {
	case at.name == "":
		return c.list(at, request), nil
	case c.objects[at] == nil:
		return nil, apierrors.NewNotFound(resource, at.name)
	case request.Method == http.MethodGet:
		return c.objects[at].DeepCopy(), nil
	}
	return c.write(at, request)
}

// write deletes or patches an object.
func (c *Cluster) write(at key, request *http.Request) (json.RawMessage, error) {
	body, _ := io.ReadAll(request.Body)
	var deletion metav1.DeleteOptions
	_ = json.Unmarshal(body, &deletion) // A patch has none.
	if request.URL.Query().Has("dryRun") || len(deletion.DryRun) > 0 {
		before := c.objects[at].DeepCopy()
		defer func() { c.objects[at] = before }()
	}
	if request.Method == http.MethodDelete {
		return c.delete(at).Body, nil
	}
	patched, err := c.patch(at, body)
	if err != nil {
		return nil, err
	}
	return patched.Body, nil
}

func (c *Cluster) discovery(core bool) (groups apidiscovery.APIGroupDiscoveryList) {
	for _, kind := range c.kinds {
		if core != (kind.Group == "") {
			continue
		}
		i := slices.IndexFunc(groups.Items, func(group apidiscovery.APIGroupDiscovery) bool { return group.Name == kind.Group })
		if i < 0 {
			i = len(groups.Items)
			groups.Items = append(groups.Items, apidiscovery.APIGroupDiscovery{
				ObjectMeta: metav1.ObjectMeta{Name: kind.Group}, Versions: []apidiscovery.APIVersionDiscovery{{Version: kind.Version}},
			})
		}
		resource := apidiscovery.APIResourceDiscovery{
			Resource: kind.Resource, ResponseKind: &metav1.GroupVersionKind{Kind: kind.Kind}, Verbs: []string{"get", "list", "delete"},
		}
		if kind.Namespaced {
			resource.Scope = apidiscovery.ScopeNamespace
		}
		version := &groups.Items[i].Versions[0]
		version.Resources = append(version.Resources, resource)
	}
	return groups
}

// list knows a selector by name, and ends at its limit as if nothing followed.
func (c *Cluster) list(in key, request *http.Request) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadataList"}}
	byName := fields.Everything()
	if selector := request.FormValue("fieldSelector"); strings.HasPrefix(selector, "metadata.name") {
		byName = fields.ParseSelectorOrDie(selector)
	}
	for at, object := range c.objects {
		if at.kind == in.kind && at.namespace == cmp.Or(in.namespace, at.namespace) && byName.Matches(fields.Set{"metadata.name": at.name}) {
			list.Items = append(list.Items, *object.DeepCopy())
		}
	}
	slices.SortFunc(list.Items, func(a, b unstructured.Unstructured) int { return cmp.Compare(a.GetName(), b.GetName()) })
	if limit, err := strconv.Atoi(request.FormValue("limit")); err == nil {
		list.Items = list.Items[:min(limit, len(list.Items))]
	}
	return list
}

func (c *Cluster) patch(at key, patch []byte) (*kube.Object, error) {
	stored := c.objects[at]
	body, _ := stored.MarshalJSON()
	body, err := jsonpatch.MergePatch(body, patch)
	if err != nil {
		return nil, err
	}
	patched := &unstructured.Unstructured{}
	if err := patched.UnmarshalJSON(body); err != nil {
		return nil, err
	}
	if patched.GetUID() != stored.GetUID() || patched.GetResourceVersion() != stored.GetResourceVersion() {
		return nil, apierrors.NewConflict(at.kind.GVR().GroupResource(), at.name, errors.New("the object has been modified"))
	}
	return c.store(at.kind, patched), nil
}
