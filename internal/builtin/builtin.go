// Package builtin gives each handler name its implementation.
package builtin

import (
	"cmp"
	"context"
	"slices"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/argocd"
	"github.com/lastrites/lastrites/workers/clusterapi"
	"github.com/lastrites/lastrites/workers/flux"
	"github.com/lastrites/lastrites/workers/kong"
	"github.com/lastrites/lastrites/workers/openstack"
	"github.com/lastrites/lastrites/workers/remote"
	"github.com/lastrites/lastrites/workers/terraform"
	"github.com/lastrites/lastrites/workers/tinkerbell"
)

// Backends are the built-in handlers that each stand in for one project's controller.
var Backends = []capability.Backend{
	argocd.Backend,
	clusterapi.Backend,
	flux.Backend,
	kong.Backend,
	openstack.Backend,
	terraform.Backend,
	tinkerbell.Backend,
}

// Options is what differs between the service and a person's own machine.
type Options struct {
	// LocalPrograms lets a handler run programs that are installed here.
	LocalPrograms bool
	// Catalog is the built-in one if nil.
	Catalog *catalog.Catalog
}

// Registry is the built-in handlers by name.
type Registry map[string]workers.Handler

// New returns the handlers that ship with lastrites.
func New(options Options) Registry {
	registry := Registry{"http": remote.HTTP(), catalog.Inspect: inspector{cmp.Or(options.Catalog, catalog.Builtin())}}
	for _, backend := range Backends {
		registry[backend.Name] = backend.New(capability.Options{LocalPrograms: options.LocalPrograms})
	}
	return registry
}

// On gives each name its built-in handler, or else whoever serves it on the store's NATS.
func (r Registry) On(records *store.Store) func(name string) workers.Handler {
	shared := func(ctx context.Context, cluster string) (bool, error) {
		clusters, err := records.Clusters(ctx)
		return slices.ContainsFunc(clusters, func(other string) bool { return other != cluster }), err
	}
	return func(name string) workers.Handler {
		if handler, builtin := r[name]; builtin {
			return handler
		}
		return remote.SharedNATS(records.Conn(), name, shared)
	}
}

// Check validates a handler's config, as far as lastrites itself reads it.
func (r Registry) Check(handler policy.Handler) error {
	named, builtin := r[handler.Name]
	if !builtin {
		named = remote.NATS(nil, handler.Name)
	}
	if checker, ok := named.(capability.ConfigChecker); ok {
		return checker.CheckConfig(handler.Config)
	}
	return nil
}
