// Package tinkerbell does the deletion work of Cluster API's Tinkerbell
// provider: it powers a machine's server off and frees its Hardware.
package tinkerbell

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

var (
	machineKind  = schema.GroupKind{Group: "infrastructure.cluster.x-k8s.io", Kind: "TinkerbellMachine"}
	hardwareKind = schema.GroupKind{Group: "tinkerbell.org", Kind: "Hardware"}
	templateKind = schema.GroupKind{Group: "tinkerbell.org", Kind: "Template"}
	workflowKind = schema.GroupKind{Group: "tinkerbell.org", Kind: "Workflow"}
	jobKind      = schema.GroupKind{Group: "bmc.tinkerbell.org", Kind: "Job"}
)

// Backend declares the handler to lastrites and to its chart.
var Backend = capability.Backend{
	Name: "tinkerbell",
	New:  func(capability.Options) workers.Handler { return New() },
	Permissions: []capability.Permission{
		{Verbs: "get patch", Groups: machineKind.Group, Resources: "tinkerbellmachines"},
		{Verbs: "get list patch", Groups: hardwareKind.Group, Resources: "hardware"},
		{Verbs: "get delete", Groups: hardwareKind.Group, Resources: "templates workflows"},
		{Verbs: "get create", Groups: jobKind.Group, Resources: "jobs"},
	},
}

// New returns the handler. It is also a [capability.ConfigChecker], a
// [capability.Planner] and a [capability.Retrier].
func New() workers.Handler { return handler{} }

type handler struct {
	backend.Configured[config, *config]
}

type config struct {
	// HardwareNamespaces may hold a machine's Hardware, besides its own.
	HardwareNamespaces []string `json:"hardwareNamespaces"`
	// SkipPowerOff frees Hardware whose server may still be running.
	SkipPowerOff bool `json:"skipPowerOff"`
}

func (c *config) Complete() error {
	return backend.CheckNamespaces("hardwareNamespaces", c.HardwareNamespaces...)
}

func (handler) Clean(ctx context.Context, req workers.Request) (workers.Result, error) {
	if kindOf(req) == hardwareKind {
		return cleanHardware(ctx, req)
	}
	c, err := survey(ctx, req)
	if err != nil {
		return workers.Result{Remaining: c.suspected()}, err
	}
	if err := c.rememberLocal(ctx); err != nil {
		return c.result(""), err
	}
	return c.run(ctx)
}

func (handler) Plan(ctx context.Context, req workers.Request) ([]workers.Resource, error) {
	if kindOf(req) == hardwareKind {
		_, err := cleanHardware(ctx, req)
		return nil, err
	}
	c, err := survey(ctx, req)
	if err != nil {
		return nil, err
	}
	return c.remaining(), nil
}

func (handler) Retry(ctx context.Context, req workers.Request, orphans []workers.Resource) (workers.Result, error) {
	untouched := workers.Result{Remaining: orphans}
	c, err := survey(ctx, req)
	if err != nil {
		return untouched, err
	}
	// Hardware is claimed by name, so a successor's claim looks like the old one.
	live, err := backend.Find[struct{}](ctx, c.cluster, key(machineKind, c.machine.Namespace, c.machine.Name))
	if err != nil {
		return untouched, err
	}
	if live != nil && live.UID != c.machine.UID {
		return untouched, backend.Refuse("a new %s now claims these resources; dismiss the orphan record", live)
	}
	c.machineGone = true
	c.provisioning = recorded(c.provisioning, orphans)
	c.hardware = recorded(c.hardware, orphans)
	return c.run(ctx)
}

// cleanup is what is left to do for one TinkerbellMachine.
type cleanup struct {
	cluster related.Kubernetes
	config  config
	machine *backend.Object[machine]
	// machineGone is set when the machine is only a snapshot.
	machineGone bool

	// provisioning is the machine's Template, then its Workflow.
	provisioning []*backend.Object[struct{}]
	// hardware is what the machine has claimed.
	hardware []*backend.Object[hardware]
	// hardwareMissing is set if this cluster lacks the Hardware that the machine names.
	hardwareMissing bool

	deleted []workers.Resource
	notes   []string
}

// run follows the provider's order.
func (c *cleanup) run(ctx context.Context) (workers.Result, error) {
	for _, object := range c.provisioning {
		if err := object.Delete(ctx, c.cluster); err != nil {
			return c.result(""), err
		}
		c.deleted = append(c.deleted, resourceOf(object))
		c.provisioning = c.provisioning[1:]
	}
	for _, server := range c.hardware {
		off, err := c.powerOff(ctx, server)
		if err != nil {
			return c.result(""), err
		}
		if !off {
			return backend.Wait(c.result(""), "%s to power off", server), nil
		}
		if err := c.free(ctx, server); err != nil {
			return c.result(""), err
		}
		c.deleted = append(c.deleted, resourceOf(server))
		c.hardware = c.hardware[1:]
	}
	return c.result(workers.Cleaned), nil
}

func (c *cleanup) result(outcome workers.Outcome) workers.Result {
	return workers.Result{Outcome: outcome, Message: strings.Join(c.notes, "; "), Deleted: c.deleted, Remaining: c.remaining()}
}

func (c *cleanup) note(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

func (c *cleanup) remaining() []workers.Resource {
	return append(backend.Resources(c.provisioning, resourceOf), backend.Resources(c.hardware, resourceOf)...)
}

// suspected is what may remain when the survey did not finish.
func (c *cleanup) suspected() []workers.Resource {
	resources := c.remaining()
	if c.machine == nil || len(c.hardware) > 0 {
		return resources
	}
	if namespace, name := binding(c.machine); name != "" {
		resources = append(resources, resource(hardwareKind.Kind, namespace, name))
	}
	return resources
}

func resource(kind, namespace, name string) workers.Resource {
	if kind == hardwareKind.Kind {
		// The Hardware stays. What goes is the machine's claim on it.
		kind = "hardware-claim"
	}
	return workers.Resource{Type: "tinkerbell/" + strings.ToLower(kind), ID: namespace + "/" + name}
}

func resourceOf[T any](object *backend.Object[T]) workers.Resource {
	return resource(object.Kind, object.Namespace, object.Name)
}

func recorded[T any](objects []*backend.Object[T], orphans []workers.Resource) []*backend.Object[T] {
	return slices.DeleteFunc(objects, func(object *backend.Object[T]) bool { return !slices.Contains(orphans, resourceOf(object)) })
}

func key(kind schema.GroupKind, namespace, name string) related.Key {
	return related.Key{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: name}
}

func kindOf(req workers.Request) schema.GroupKind {
	return schema.FromAPIVersionAndKind(req.Object.APIVersion, req.Object.Kind).GroupKind()
}
