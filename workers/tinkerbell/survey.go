package tinkerbell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// The provider's labels on a Template, a Workflow and a Job.
const (
	machineNameLabel      = "capt.tinkerbell.org/machine-name"
	machineNamespaceLabel = "capt.tinkerbell.org/machine-namespace"
)

type machine struct {
	Spec struct {
		HardwareName string `json:"hardwareName"`
		ProviderID   string `json:"providerID"`
	} `json:"spec"`
	Status struct {
		TargetNamespace string `json:"targetNamespace"`
	} `json:"status"`
}

// binding is the Hardware that a machine says it has. The name may be empty.
func binding(m *backend.Object[machine]) (namespace, name string) {
	if id, ours := strings.CutPrefix(m.Fields.Spec.ProviderID, "tinkerbell://"); ours {
		if before, after, found := strings.Cut(id, "/"); found {
			namespace, name = before, after
		}
	}
	return cmp.Or(m.Fields.Status.TargetNamespace, namespace, m.Namespace), cmp.Or(m.Fields.Spec.HardwareName, name)
}

// survey finds what the machine left. Its cleanup is usable with an error too.
func survey(ctx context.Context, req workers.Request) (c *cleanup, err error) {
	c = &cleanup{cluster: req.Kubernetes}
	if kindOf(req) != machineKind {
		return c, backend.Refuse("the tinkerbell handler cleans up after a TinkerbellMachine, not %s", req.Object)
	}
	if !slices.Contains(finalizers, req.Finalizer) {
		return c, backend.RefuseUnknown("tinkerbell", req)
	}
	c.machine, err = backend.Decode[machine](req.Body)
	if err != nil {
		return c, err
	}
	c.config, err = backend.Config[config](req)
	if err != nil {
		return c, err
	}
	namespace, name := binding(c.machine)
	if err := c.permit(namespace); err != nil {
		return c, err
	}
	if err := c.findHardware(ctx, namespace, name); err != nil {
		return c, err
	}
	if len(c.hardware) > 0 {
		namespace = c.hardware[0].Namespace
	} else if err := c.explainNoHardware(ctx, namespace, name); err != nil {
		return c, err
	}
	if err := c.findProvisioning(ctx, namespace); err != nil {
		return c, err
	}
	if c.hardwareMissing {
		return c, c.requireLocal(ctx, namespace, name)
	}
	return c, nil
}

func (c *cleanup) permit(namespace string) error {
	if namespace == c.machine.Namespace || slices.Contains(c.config.HardwareNamespaces, namespace) {
		return nil
	}
	return backend.Refuse("%s has its Hardware in namespace %q; if its machines may use that namespace, "+
		"list it under hardwareNamespaces in the rule's handler.config", c.machine, namespace)
}

// findHardware goes by the Hardware's labels, never by the machine's word.
func (c *cleanup) findHardware(ctx context.Context, namespace, name string) error {
	claim, tooLong := labels.ValidatedSelectorFromSet(labels.Set{ownerNameLabel: c.machine.Name, ownerNamespaceLabel: c.machine.Namespace})
	if tooLong != nil {
		return nil
	}
	if name == "" {
		// The provider writes the labels first, on Hardware in any namespace.
		namespace = metav1.NamespaceAll
	}
	claimed, err := backend.List[hardware](ctx, c.cluster, key(hardwareKind, namespace, ""), claim.String())
	c.hardware = claimed
	for _, server := range claimed {
		if err := cmp.Or(c.permit(server.Namespace), c.cluster.CheckHold(ctx, server.Raw)); err != nil {
			return err
		}
	}
	return err
}

func (c *cleanup) explainNoHardware(ctx context.Context, namespace, name string) error {
	if name == "" {
		c.note("no Hardware was recorded, and none in this cluster is labelled as this machine's")
		return nil
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return backend.Refuse("%s has %q as the name of its Hardware, which no object can have", c.machine, name)
	}
	server, err := backend.Get[hardware](ctx, c.cluster, key(hardwareKind, namespace, name))
	switch {
	case errors.Is(err, related.ErrNoSuchKind):
		return backend.Refuse("this cluster does not define Hardware, so %s/%s may be in an external Tinkerbell cluster; "+
			"power the server off and free it there, then strip the finalizer", namespace, name)
	case errors.Is(err, related.ErrNotFound):
		c.hardwareMissing = true
		c.note("power-off unverified: Hardware %s/%s is gone", namespace, name)
		return nil
	case err != nil:
		return err
	}
	job, _, err := c.findJob(ctx, server)
	if job != nil && job.Fields.Status.Is(jobCompleted) {
		c.note("%s powered off %s, which is already freed", job, server)
	} else {
		c.note("power-off unverified: %s is not labelled as this machine's, and was left alone", server)
	}
	return err
}

func (c *cleanup) findProvisioning(ctx context.Context, namespace string) error {
	for _, kind := range []schema.GroupKind{templateKind, workflowKind} {
		object, err := backend.Find[struct{}](ctx, c.cluster, key(kind, namespace, c.machine.Name))
		switch {
		case err != nil:
			return err
		case object == nil:
		case c.made(object.ObjectMeta):
			c.provisioning = append(c.provisioning, object)
		default:
			c.note("%s is not this machine's, and was left alone", object)
		}
	}
	return nil
}

// made reports whether an object with the expected name was made for this
// machine. Machines of many namespaces can share a name, so outside the
// machine's own it takes the labels.
func (c *cleanup) made(object metav1.ObjectMeta) bool {
	if len(object.OwnerReferences) > 0 {
		return backend.Owns(c.machine, &object)
	}
	name, labelled := object.Labels[machineNameLabel]
	if !labelled {
		return object.Namespace == c.machine.Namespace
	}
	return name == c.machine.Name && object.Labels[machineNamespaceLabel] == c.machine.Namespace
}

// localMark is the annotation that says a machine's Hardware was in this
// cluster. Forging it changes no Hardware.
var localMark = map[string]string{localAnnotation: "true"}

const localAnnotation = "lastrites.dev/tinkerbell-local"

// oldProvider reports whether the machine was last seen by a provider before v0.7.
func (c *cleanup) oldProvider() bool { return !slices.Contains(c.machine.Finalizers, newFinalizer) }

// requireLocal decides what missing Hardware means. Since v0.7 the provider can
// keep it, with the Template and the Workflow, in another cluster.
func (c *cleanup) requireLocal(ctx context.Context, namespace, name string) error {
	if c.oldProvider() || len(c.provisioning) > 0 || c.machine.Annotated(localMark) {
		return nil
	}
	current, err := c.currentMachine(ctx)
	if err != nil || (current != nil && current.Annotated(localMark)) {
		return err
	}
	return backend.Refuse("this cluster has neither Hardware %s/%s nor the Template or Workflow of %s, so they may be in an external "+
		"Tinkerbell cluster; power the server off and free it there, then strip the finalizer; "+
		"or, if the Hardware was here, annotate the machine with %s=true and replay", namespace, name, c.machine, localAnnotation)
}

// rememberLocal writes down the evidence that the cleanup is about to delete,
// if a later attempt will find no Hardware either.
func (c *cleanup) rememberLocal(ctx context.Context) error {
	going := slices.ContainsFunc(c.hardware, func(server *backend.Object[hardware]) bool { return server.DeletionTimestamp != nil })
	if c.oldProvider() || (!c.hardwareMissing && !going) {
		return nil
	}
	current, err := c.currentMachine(ctx)
	if current == nil {
		return err
	}
	if err := current.Annotate(ctx, c.cluster, localMark); err != nil {
		return fmt.Errorf("nothing is deleted until what was found is on record: %w", err)
	}
	return nil
}

// currentMachine is the machine as it is stored now, or nil.
func (c *cleanup) currentMachine(ctx context.Context) (*backend.Object[struct{}], error) {
	current, err := backend.Find[struct{}](ctx, c.cluster, key(machineKind, c.machine.Namespace, c.machine.Name))
	if current == nil || current.UID != c.machine.UID {
		return nil, err
	}
	return current, nil
}
