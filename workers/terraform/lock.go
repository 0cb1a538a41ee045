package terraform

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

const (
	leaseGroup         = "coordination.k8s.io"
	lockInfoAnnotation = "app.terraform.io/lock-info"
)

// lease is the kubernetes backend's lock.
type lease struct {
	Spec leaseSpec `json:"spec"`
}

type leaseSpec struct {
	Holder *string `json:"holderIdentity"`
}

// lockInfo is what Terraform shows of a lock, and needs to force it.
type lockInfo struct {
	ID, Operation, Who string
	Created            time.Time
}

// leaseChange is a whole Lease or a patch of one. A nil value removes its field.
type leaseChange struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Metadata   struct {
		Namespace   string             `json:"namespace,omitempty"`
		Name        string             `json:"name,omitempty"`
		Labels      map[string]string  `json:"labels,omitempty"`
		Annotations map[string]*string `json:"annotations"`
	} `json:"metadata"`
	Spec leaseSpec `json:"spec"`
}

func (c *cleanup) leaseKey() related.Key {
	return related.Key{Group: leaseGroup, Kind: "Lease", Namespace: c.where.namespace, Name: "lock-" + c.where.secret()}
}

func (c *cleanup) readLock(ctx context.Context) (err error) {
	c.lease, err = backend.Find[lease](ctx, c.cluster, c.leaseKey())
	return err
}

func (c *cleanup) lockedBy(holder string) bool {
	return c.lease != nil && c.lease.Fields.Spec.Holder != nil && *c.lease.Fields.Spec.Holder == holder
}

// checkUnlocked is retried, since the holder may be at work.
func (c *cleanup) checkUnlocked() error {
	if c.lease == nil || c.lease.Fields.Spec.Holder == nil || (c.config.usesJob() && c.lockedBy(c.jobLock())) {
		return nil
	}
	var info lockInfo
	detail := ""
	if json.Unmarshal([]byte(c.lease.Annotations[lockInfoAnnotation]), &info) == nil {
		detail = fmt.Sprintf(" by %.100q since %s", info.Who, info.Created.UTC().Format(time.RFC3339))
	}
	return fmt.Errorf("%s is locked%s, with lock ID %.100q; if that run is dead, force-unlock the state yourself", c.where, detail,
		*c.lease.Fields.Spec.Holder)
}

// lock takes the lock as Terraform would, if the state is in this cluster. It
// fails if the Lease has changed since the survey, and so if the state has.
func (c *cleanup) lock(ctx context.Context, holder string) error {
	if c.state == nil || c.lockedBy(holder) {
		return nil
	}
	who := "lastrites, for " + c.object.String()
	info, err := json.Marshal(lockInfo{ID: holder, Operation: "OperationTypeApply", Who: who, Created: time.Now().UTC()})
	if err != nil {
		return err
	}
	change := leaseChange{Spec: leaseSpec{Holder: &holder}}
	change.Metadata.Annotations = map[string]*string{lockInfoAnnotation: new(string(info))}
	if c.lease != nil {
		return c.lease.Patch(ctx, c.cluster, change)
	}
	key := c.leaseKey()
	change.APIVersion, change.Kind = key.Group+"/v1", key.Kind
	change.Metadata.Namespace, change.Metadata.Name = key.Namespace, key.Name
	change.Metadata.Labels = c.state.secret.Labels
	c.lease, err = backend.Create[lease](ctx, c.cluster, change)
	if backend.NamespaceTerminating(err) {
		// Nobody else can take the lock either.
		return nil
	}
	return err
}

// unlock leaves any other holder's lock as it is.
func (c *cleanup) unlock(ctx context.Context, holder string) error {
	if !c.lockedBy(holder) {
		return nil
	}
	// The Lease may have changed while the destroy ran.
	if err := c.readLock(ctx); err != nil || !c.lockedBy(holder) {
		return err
	}
	var change leaseChange
	change.Metadata.Annotations = map[string]*string{lockInfoAnnotation: nil}
	if err := c.lease.Patch(ctx, c.cluster, change); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}
