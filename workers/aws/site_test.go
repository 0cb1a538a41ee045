package aws_test

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/awstest"
	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/aws"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const hold = "metadata: {annotations: {lastrites.dev/hold: audit}}"

type site struct {
	*awstest.Site
	t       *testing.T
	handler workers.Handler
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := awstest.NewSite(t, testenv.SharedCluster(t))
	return &site{Site: s, t: t, handler: aws.NewAt(s.URL)}
}

// delete returns the request for an object's first finalizer.
func (s *site) delete(object *kube.Object) workers.Request {
	s.t.Helper()
	return backendtest.Delete(s.t, s.Kube, object, s.Config())
}

// with sets one key of a request's config to some JSON.
func with(request workers.Request, key, value string) workers.Request {
	rest := regexp.MustCompile(`"`+key+`":"[^"]*",?|,"`+key+`":"[^"]*"`).ReplaceAll(request.Config[1:], nil)
	request.Config = append([]byte(`{"`+key+`":`+value+`,`), rest...)
	return request
}

// aged makes a request's object older than AWS can be slow to show its instance.
func aged(request workers.Request) workers.Request {
	request.Body = regexp.MustCompile(`"creationTimestamp":"\d+`).ReplaceAll(request.Body, []byte(`"creationTimestamp":"2020`))
	return request
}

func (s *site) cleaned(request workers.Request) workers.Result {
	s.t.Helper()
	return backendtest.RequireCleaned(s.t, s.handler, request, "")
}

func (s *site) pending(request workers.Request, text string) workers.Result {
	s.t.Helper()
	result, err := s.handler.Clean(s.t.Context(), request)
	// The control plane writes to a new Node a few times, which can conflict with the patch that closes it.
	for tries := 0; tries < 10 && strings.Contains(result.Message, "try again: patch Node"); tries++ {
		result, err = s.handler.Clean(s.t.Context(), request)
	}
	require.NoError(s.t, err)
	require.Equal(s.t, workers.Pending, result.Outcome, result.Message)
	require.Contains(s.t, result.Message, text)
	return result
}

// refused also requires that AWS was asked to change nothing.
func (s *site) refused(request workers.Request, text string) workers.Result {
	s.t.Helper()
	before := s.Changes()
	result, err := s.handler.Clean(s.t.Context(), request)
	requireRefusal(s.t, err, text)
	assert.Empty(s.t, s.Changes()[len(before):])
	assert.Empty(s.t, result.Deleted)
	return result
}

func requireRefusal(t *testing.T, err error, text string) {
	t.Helper()
	require.ErrorContains(t, err, text)
	failure, _ := errors.AsType[*workers.Error](err)
	require.NotNil(t, failure)
	assert.True(t, failure.Terminal)
	assert.Equal(t, workers.Refused, failure.Reason)
}

// plan returns the IDs, and requires that AWS was asked to change nothing.
func (s *site) plan(request workers.Request) []string {
	s.t.Helper()
	before := s.Changes()
	request.Kubernetes = remove.ReadOnly(s.Kube.Client, catalog.Builtin())
	planned, err := s.handler.(capability.Planner).Plan(s.t.Context(), request)
	require.NoError(s.t, err)
	assert.Empty(s.t, s.Changes()[len(before):])
	return ids(planned)
}

func (s *site) retry(request workers.Request, orphans []workers.Resource) (workers.Result, error) {
	s.t.Helper()
	return backendtest.Settle(s.t, func() (workers.Result, error) {
		return s.handler.(capability.Retrier).Retry(s.t.Context(), request, slices.Clone(orphans))
	})
}

func (s *site) kept(resources ...string) {
	s.t.Helper()
	assert.Equal(s.t, resources, s.Existing(resources...))
}

func (s *site) gone(resources ...string) {
	s.t.Helper()
	assert.Empty(s.t, s.Existing(resources...))
}

func (s *site) live(objects ...*kube.Object) {
	s.t.Helper()
	for _, object := range objects {
		assert.True(s.t, backendtest.Exists(s.t, s.Kube, object), "%s was deleted", object)
	}
}

func ids(resources []workers.Resource) (all []string) {
	for _, resource := range resources {
		all = append(all, resource.ID)
	}
	return all
}

func idOf(object *kube.Object) string {
	if object.Namespace == "" {
		return object.Name
	}
	return object.Namespace + "/" + object.Name
}
