package tinkerbell

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

const (
	jobCompleted = "Completed"
	jobFailed    = "Failed"

	withoutPowerOff = "power the server off yourself, then set skipPowerOff in the rule's handler.config and replay"
)

var hardOff = []jobTask{{PowerAction: "off"}}

// job is a request to Rufio, Tinkerbell's BMC controller.
type job struct {
	Spec   jobSpec        `json:"spec"`
	Status backend.Status `json:"status"`
}

type jobSpec struct {
	MachineRef corev1.ObjectReference `json:"machineRef"`
	Tasks      []jobTask              `json:"tasks"`
}

type jobTask struct {
	PowerAction string `json:"powerAction"`
}

func bmcOf(server *backend.Object[hardware]) corev1.ObjectReference {
	return corev1.ObjectReference{Namespace: server.Namespace, Name: server.Fields.Spec.BMCRef.Name}
}

// powerOff reports whether the Hardware may now be freed.
func (c *cleanup) powerOff(ctx context.Context, server *backend.Object[hardware]) (bool, error) {
	if bmcOf(server).Name == "" {
		c.note("power-off unverified: %s has no bmcRef", server)
		return true, nil
	}
	if c.config.SkipPowerOff {
		c.note("power-off unverified: the rule skips it for %s", server)
		return true, nil
	}
	job, name, err := c.findJob(ctx, server)
	if err == nil && job == nil {
		err = c.createJob(ctx, server, name)
	}
	switch {
	case err != nil:
		return false, err
	case job != nil && job.Fields.Status.Is(jobCompleted):
		c.note("%s powered off %s", job, server)
		return true, nil
	case job != nil && job.Fields.Status.Is(jobFailed):
		return false, backend.Refuse("BMC %s failed to power off %s: %q; mend the BMC, delete that Job and replay, or %s",
			job, server, job.Fields.Status.Condition(jobFailed).Message, withoutPowerOff)
	}
	c.note("waiting for BMC Job %s/%s to power off %s", server.Namespace, name, server)
	return false, nil
}

// findJob returns the Job that powers this server off for this machine, or a
// free name for one. The provider's name may be taken by the finished Job of an
// earlier machine, which says nothing of this one.
func (c *cleanup) findJob(ctx context.Context, server *backend.Object[hardware]) (found *backend.Object[job], name string, err error) {
	usual := c.machine.Name + "-poweroff"
	digest := sha256.Sum256([]byte(c.machine.UID + server.UID))
	for _, candidate := range []string{fmt.Sprintf("%s-%x", usual, digest[:4]), usual} {
		existing, err := backend.Find[job](ctx, c.cluster, key(jobKind, server.Namespace, candidate))
		switch {
		case err != nil:
			return nil, "", err
		case existing == nil:
			name = candidate
		case c.made(existing.ObjectMeta) && !existing.CreationTimestamp.Before(&c.machine.CreationTimestamp) &&
			existing.Fields.Spec.MachineRef == bmcOf(server) && slices.Equal(existing.Fields.Spec.Tasks, hardOff):
			return existing, candidate, nil
		}
	}
	return nil, name, nil
}

func (c *cleanup) createJob(ctx context.Context, server *backend.Object[hardware], name string) error {
	if name == "" {
		return backend.Refuse("the BMC Jobs named %s-poweroff* in namespace %s do not power off %s; delete them and replay",
			c.machine.Name, server.Namespace, server)
	}
	manifest := struct {
		metav1.PartialObjectMetadata
		Spec jobSpec `json:"spec"`
	}{Spec: jobSpec{MachineRef: bmcOf(server), Tasks: hardOff}}
	manifest.SetGroupVersionKind(jobKind.WithVersion("v1alpha1"))
	manifest.Namespace, manifest.Name = server.Namespace, name
	manifest.Labels = map[string]string{machineNameLabel: c.machine.Name, machineNamespaceLabel: c.machine.Namespace}
	// The garbage collector would at once delete a Job whose owner it cannot find.
	if server.Namespace == c.machine.Namespace && !c.machineGone {
		manifest.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: c.machine.APIVersion, Kind: c.machine.Kind, Name: c.machine.Name, UID: c.machine.UID, Controller: new(true),
		}}
	}
	_, err := backend.Create[job](ctx, c.cluster, manifest)
	switch {
	case apierrors.IsAlreadyExists(err):
		return nil
	case errors.Is(err, related.ErrNoSuchKind):
		return backend.Refuse("%s has a BMC, but this cluster does not define BMC Jobs; install Rufio and replay, or %s", server, withoutPowerOff)
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return backend.Refuse("namespace %s is being deleted and takes no BMC Job for %s; %s", server.Namespace, server, withoutPowerOff)
	}
	return err
}
