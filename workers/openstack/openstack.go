// Package openstack deletes what Cluster API's OpenStack provider created, with
// the credentials that the provider would have used.
//
// An attempt first surveys the cloud and changes nothing. Only if every
// resource that it finds is provably the object's does it delete them, in order.
package openstack

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/capi"
)

const providerResources = "openstackclusters openstackmachines openstackservers"

// Backend declares the handler to lastrites and to its chart.
var Backend = capability.Backend{
	Name: "openstack",
	New:  func(capability.Options) workers.Handler { return New() },
	Permissions: []capability.Permission{
		{Verbs: "get patch", Groups: capi.InfrastructureGroup, Resources: providerResources},
		{Verbs: "delete", Groups: capi.InfrastructureGroup, Resources: "openstackservers"},
		{Verbs: "get list patch", Groups: addressClaimGroup, Resources: "ipaddressclaims"},
		{Verbs: "get", Groups: "core", Resources: "secrets"},
		// An object in any namespace may claim the same resources.
		{Verbs: "get list", Groups: capi.InfrastructureGroup, Resources: providerResources, Scope: capability.Everywhere},
		{Verbs: "get list", Groups: capi.InfrastructureGroup, Resources: "openstackclusteridentities", Scope: capability.Everywhere},
		{Verbs: "list", Groups: capi.Group + " " + legacyGroup, Resources: "machines", Scope: capability.Everywhere},
	},
}

// New returns the handler. It is also a [capability.ConfigChecker], a
// [capability.Planner] and a [capability.Retrier].
func New() workers.Handler { return handler{} }

type handler struct {
	backend.Configured[config, *config]
}

type config struct {
	// AuthURLs, if set, are the only Keystones that a namespace's own Secret may name.
	AuthURLs []string `json:"authURLs"`
	// FallbackCredentials stand in for an object's own when those are missing.
	FallbackCredentials []fallback `json:"fallbackCredentials"`
	// Timeout bounds each request.
	Timeout string `json:"timeout"`

	timeout time.Duration
}

// fallback lends one cloud of an administrator's clouds.yaml.
type fallback struct {
	backend.Fallback
	CloudName string `json:"cloudName"`
}

func (c *config) Complete() (err error) {
	for i, authURL := range c.AuthURLs {
		c.AuthURLs[i], err = keystoneURL(authURL)
		if err != nil {
			return fmt.Errorf(`field "authURLs[%d]" %w`, i, err)
		}
	}
	for i, lent := range c.FallbackCredentials {
		field := fmt.Sprintf("fallbackCredentials[%d]", i)
		if err := lent.Check(field); err != nil {
			return err
		}
		if lent.CloudName == "" {
			return fmt.Errorf("field %q needs a cloudName", field)
		}
	}
	c.timeout, err = backend.ParseDuration("timeout", c.Timeout, backend.DefaultTimeout)
	return err
}

// procedure is the cleanup after one finalizer.
type procedure struct {
	kind        string
	apiVersions []string
	// prepare reads what the object records and whose credentials it uses.
	prepare func(context.Context) error
	// dependents finds the objects that must go first. It may be nil.
	dependents func(context.Context) error
	// frontage lists what leads traffic to the object's OpenStackServer, and
	// goes before it. It is nil for a kind that has none.
	frontage func(context.Context) error
	// survey lists what to delete, in order.
	survey func(context.Context) error
}

var providerVersions = []string{capi.InfrastructureGroup + "/v1beta1", capi.InfrastructureGroup + "/v1beta2"}

// procedures are by finalizer.
func (c *cleanup) procedures() map[string]procedure {
	return map[string]procedure{
		"openstackserver." + capi.InfrastructureGroup: {
			kind: serverKind, apiVersions: []string{capi.InfrastructureGroup + "/v1alpha1"},
			prepare: c.prepareServer, survey: c.surveyServer,
		},
		"openstackmachine." + capi.InfrastructureGroup: {
			kind: machineKind, apiVersions: providerVersions,
			prepare: c.prepareMachine, dependents: c.machineDependents, frontage: c.surveyMembers, survey: c.surveyMachine,
		},
		"openstackcluster." + capi.InfrastructureGroup: {
			kind: clusterKind, apiVersions: providerVersions,
			prepare: c.prepareCluster, dependents: c.clusterDependents, frontage: c.surveyBastionAddresses, survey: c.surveyCluster,
		},
		"machine." + legacyGroup: {
			kind: legacyKind, apiVersions: []string{legacyGroup + "/v1alpha1"},
			prepare: c.prepareLegacyMachine, survey: c.surveyServer,
		},
	}
}

func (handler) Plan(ctx context.Context, req workers.Request) ([]workers.Resource, error) {
	if req.Finalizer == addressClaimFinalizer {
		return nil, nil
	}
	c := newCleanup(req)
	defer c.close()
	if err := backend.InOrder(ctx, c.beginLive, c.survey, c.refuseClaimed); err != nil {
		return nil, err
	}
	plan := backend.Resources(c.doomed, c.resource)
	if c.child != nil && c.child.DeletionTimestamp == nil {
		plan = slices.Insert(plan, 0, capi.Resource(c.child))
	}
	return plan, nil
}

func (handler) Clean(ctx context.Context, req workers.Request) (workers.Result, error) {
	if req.Finalizer == addressClaimFinalizer {
		return awaitAddressClaimOwner(ctx, req)
	}
	c := newCleanup(req)
	defer c.close()
	err := c.clean(ctx)
	c.result.Remaining = backend.Resources(c.remaining, c.resource)
	return c.result, err
}

func (c *cleanup) clean(ctx context.Context) error {
	if err := c.beginLive(ctx); err != nil {
		return err
	}
	if len(c.awaited) > 0 {
		c.result = backend.Wait(c.result, "%s", backend.Some(c.awaited))
		return nil
	}
	if c.child != nil {
		return c.deleteChild(ctx)
	}

	if err := c.survey(ctx); err != nil {
		return c.unverified(err)
	}
	c.remaining = slices.Concat(c.doomed, c.stranded)
	if err := backend.InOrder(ctx, c.refuseClaimed, c.keepEvidence); err != nil {
		return err
	}
	if gone, err := c.deleteDoomed(ctx); !gone {
		return err
	}
	if err := backend.InOrder(ctx, c.refuseStranded, c.releaseAddressClaim); err != nil {
		return err
	}
	c.succeed("the resources")
	return nil
}

// begin reads the request. It does not contact the cloud.
func (c *cleanup) begin(ctx context.Context) (err error) {
	c.object, err = backend.Decode[fields](c.request.Body)
	if err != nil {
		return err
	}
	// Another controller's finalizer guards something else, and another
	// version of the API records its resources in other fields.
	c.procedure = c.procedures()[c.request.Finalizer]
	if c.object.Kind != c.procedure.kind || !slices.Contains(c.procedure.apiVersions, c.object.APIVersion) {
		return backend.RefuseUnknown("openstack", c.request)
	}
	if err := c.procedure.prepare(ctx); err != nil {
		return err
	}
	c.config, err = backend.Config[config](c.request)
	return err
}

// beginLive also finds the dependents, for an object that still exists.
func (c *cleanup) beginLive(ctx context.Context) error {
	if err := c.begin(ctx); err != nil || c.procedure.dependents == nil {
		return err
	}
	return c.procedure.dependents(ctx)
}

// deleteChild hands the server to the OpenStackServer's own finalizer. It does
// so even when the cloud is down, or that finalizer would never get its turn.
func (c *cleanup) deleteChild(ctx context.Context) error {
	if c.child.DeletionTimestamp == nil && !capi.Orphaning(c.object) && c.leaveService(ctx) {
		if err := capi.Delete(ctx, c.kubernetes, c.child, &c.result); err != nil {
			return err
		}
	}
	c.result = backend.Wait(c.result, "%s", c.child)
	return nil
}

// leaveService deletes a server's frontage, and reports whether to go on. A
// failure does not stop that: it recurs, and is reported, in the survey that
// follows the server.
func (c *cleanup) leaveService(ctx context.Context) bool {
	if c.procedure.frontage(ctx) != nil || c.refuseClaimed(ctx) != nil {
		return true
	}
	gone, err := c.deleteDoomed(ctx)
	return gone || err != nil
}

// unverified adds to a failed survey that an empty record proves nothing.
func (c *cleanup) unverified(err error) error {
	if c.object.Kind == clusterKind || c.instance.serverID != "" {
		return err
	}
	return fmt.Errorf("%w; no server was recorded for %s, and that none exists could not be verified", err, c.object)
}
