package kong_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv/backendtest"
	"github.com/lastrites/lastrites/workers"
)

func TestADomainThatWasNotAcceptedInheritsNothing(t *testing.T) {
	s := stocked(t, options{Legacy: true})
	for i, phase := range []string{"null", "Pending", "Failed"} {
		duplicate := backendtest.Domain(t, s.cluster, s.domain.Namespace, fmt.Sprint("duplicate-", i), "primary: acme.example")
		s.cluster.PatchStatus(t, duplicate, "status: {phase: %s}", phase)
	}
	backendtest.RequireCleaned(t, handler, s.delete(""), "listed 3")
	assert.Equal(t, s.others, s.Names())
}

func TestAnotherControllersFinalizerIsRefused(t *testing.T) {
	eachVersion(t, func(t *testing.T, version options) {
		s := stocked(t, version)
		request, before := s.delete(""), s.Names()
		request.Finalizer = "example.com/database"
		assert.Empty(t, s.requireFailure(request, workers.Refused, "narrow the rule's match").Remaining)
		assert.Equal(t, before, s.Names())
	})
}

func TestAnotherKindIsKnownOnlyByItsTag(t *testing.T) {
	eachVersion(t, func(t *testing.T, version options) {
		s := newSite(t, version)
		object := s.cluster.Create(t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: a, finalizers: [kolihub.io/kong]}}",
			s.domain.Namespace)
		request := backendtest.Delete(t, s.cluster, object, "url: "+s.URL)
		if version.Legacy {
			s.requireFailure(request, workers.Refused, "has no tags")
			return
		}
		s.Add(entry{Collection: "routes", Name: "route", Tags: []string{"k8s-uid:" + string(object.UID)}})
		backendtest.RequireCleaned(t, handler, request, "listed 1")
	})
}

func TestAServiceIsFoundUnderAnyClusterDomainUnlessTheRuleNamesOne(t *testing.T) {
	s := newSite(t, options{Legacy: true})
	service := s.cluster.Create(t, `{apiVersion: v1, kind: Service, spec: {ports: [{port: 80}]},
		metadata: {namespace: %s, name: shop, finalizers: [kolihub.io/kong]}}`, s.domain.Namespace)
	for i, suffix := range []string{"svc.east.example", "svc.west.example", "svc"} {
		upstream := fmt.Sprintf("http://shop.%s.%s:80", service.Namespace, suffix)
		s.Add(entry{Collection: "apis", Name: s.api("acme.example", fmt.Sprint(i)), UpstreamURL: upstream})
	}
	named := backendtest.Delete(t, s.cluster, service, fmt.Sprintf("{url: %q, clusterDNS: svc.east.example}", s.URL))
	backendtest.RequireCleaned(t, handler, named, "listed 1")
	backendtest.RequireCleaned(t, handler, backendtest.Delete(t, s.cluster, service, "url: "+s.URL), "listed 2")
	assert.Empty(t, s.Names())
}

func TestWithNoURLTheHostIsStillNamed(t *testing.T) {
	s := newSite(t, options{Legacy: true})
	result := s.requireFailure(backendtest.Delete(t, s.cluster, s.domain, ""), workers.Refused, `"url" is required`)
	require.Len(t, result.Remaining, 1)
	assert.Contains(t, result.Remaining[0].ID, "named "+s.api("acme.example", "*"))
}

func TestAnEmptyRecordIsNotReclaimedWhileKongHasEntries(t *testing.T) {
	s := stocked(t, options{Legacy: true})
	request := backendtest.Delete(t, s.cluster, s.domain, "url: "+s.URL)
	backendtest.Strip(t, s.cluster, s.domain)
	before := s.Names()

	_, err := retrier.Retry(t.Context(), request, nil)
	require.ErrorContains(t, err, "no ID was recorded")
	assert.Equal(t, before, s.Names())
}
