package terraform

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

const (
	stateKey       = "tfstate"
	suffixLabel    = "tfstateSecretSuffix"
	workspaceLabel = "tfstateWorkspace"
)

type secret = backend.Object[backend.SecretData]

// storedState is a state in the Secrets of the kubernetes backend.
type storedState struct {
	state
	secret *secret
	// split is set if it continues in further Secrets.
	split bool
}

// lastWritten is when the Secret was made, or its data last changed.
func (s *storedState) lastWritten() *metav1.Time {
	last := &s.secret.CreationTimestamp
	for _, entry := range s.secret.ManagedFields {
		wroteState := entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.String(), `"f:data"`)
		if wroteState && last.Before(entry.Time) {
			last = entry.Time
		}
	}
	return last
}

// readState fails only if another attempt may do better. It lists by label, so
// that an object cannot have just any Secret read.
func (c *cleanup) readState(ctx context.Context) error {
	secrets, err := backend.List[backend.SecretData](ctx, c.cluster,
		related.Key{Kind: "Secret", Namespace: c.where.namespace}, stateKey+"=true,"+suffixLabel+"="+c.where.suffix)
	if err != nil {
		return err
	}
	c.state, c.unread = c.assemble(secrets)
	return nil
}

func (c *cleanup) assemble(secrets []*secret) (*storedState, error) {
	byName := map[string]*secret{}
	for _, each := range secrets {
		byName[each.Name] = each
		// A script or a Secret can choose the workspace, out of our sight.
		if workspace := each.Labels[workspaceLabel]; workspace != c.where.workspace && c.object.literalEnv(workspaceVariable) == "" {
			return nil, fmt.Errorf("its backend also has a workspace %q, and its env sets no TF_WORKSPACE to say which is its own", workspace)
		}
	}
	stored := &storedState{secret: byName[c.where.secret()]}
	if stored.secret == nil {
		return nil, fmt.Errorf("there is no %s", c.where)
	}
	compressed := slices.Clone(stored.secret.Fields.Data[stateKey])
	for n := 1; ; n++ {
		part := byName[fmt.Sprintf("%s-part-%d", c.where.secret(), n)]
		if part == nil {
			break
		}
		compressed = append(compressed, part.Fields.Data[stateKey]...)
		stored.split = true
	}
	var err error
	stored.state, err = decompressState(compressed)
	if err != nil {
		return nil, fmt.Errorf("%s %w", c.where, err)
	}
	return stored, nil
}

// writeState stores what a destroy left. It fails if the Secret has changed
// since it was read, but not if its namespace has taken it away.
func (c *cleanup) writeState(ctx context.Context, left state) error {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	if _, err := writer.Write(left.raw); err != nil {
		return err
	}
	if err := writer.Close(); err != nil {
		return err
	}
	err := c.state.secret.Patch(ctx, c.cluster, backend.SecretData{Data: map[string][]byte{stateKey: compressed.Bytes()}})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	c.state.state = left
	return nil
}

const lockInfoAnnotation = "app.terraform.io/lock-info"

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
	Spec struct {
		Holder *string `json:"holderIdentity"`
	} `json:"spec"`
}

// leaseKey names the kubernetes backend's lock.
func (c *cleanup) leaseKey() related.Key {
	return related.Key{Group: coordinationv1.GroupName, Kind: "Lease", Namespace: c.where.namespace, Name: "lock-" + c.where.secret()}
}

func (c *cleanup) readLock(ctx context.Context) (err error) {
	c.lease, err = backend.Find[coordinationv1.Lease](ctx, c.cluster, c.leaseKey())
	return err
}

func (c *cleanup) lockedBy(holder string) bool {
	return c.lease != nil && ptr.Equal(c.lease.Fields.Spec.HolderIdentity, &holder)
}

// checkUnlocked is retried, since the holder may be at work.
func (c *cleanup) checkUnlocked() error {
	if c.lease == nil || c.lease.Fields.Spec.HolderIdentity == nil || (c.config.usesJob() && c.lockedBy(c.jobLock())) {
		return nil
	}
	var info lockInfo
	detail := ""
	if json.Unmarshal([]byte(c.lease.Annotations[lockInfoAnnotation]), &info) == nil {
		detail = fmt.Sprintf(" by %.100q since %s", info.Who, info.Created.UTC().Format(time.RFC3339))
	}
	return fmt.Errorf("%s is locked%s, with lock ID %.100q; if that run is dead, force-unlock the state yourself", c.where, detail,
		*c.lease.Fields.Spec.HolderIdentity)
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
	var change leaseChange
	change.Spec.Holder = &holder
	change.Metadata.Annotations = map[string]*string{lockInfoAnnotation: new(string(info))}
	if c.lease != nil {
		return c.lease.Patch(ctx, c.cluster, change)
	}
	key := c.leaseKey()
	change.APIVersion, change.Kind = key.Group+"/v1", key.Kind
	change.Metadata.Namespace, change.Metadata.Name = key.Namespace, key.Name
	change.Metadata.Labels = c.state.secret.Labels
	c.lease, err = backend.Create[coordinationv1.Lease](ctx, c.cluster, change)
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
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
