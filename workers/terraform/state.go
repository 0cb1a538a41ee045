package terraform

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

const (
	stateKey       = "tfstate"
	suffixLabel    = "tfstateSecretSuffix"
	workspaceLabel = "tfstateWorkspace"
)

// storedState is a state in the Secrets of the kubernetes backend.
type storedState struct {
	state
	secret *backend.Object[backend.SecretData]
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

func (c *cleanup) assemble(secrets []*backend.Object[backend.SecretData]) (*storedState, error) {
	byName := map[string]*backend.Object[backend.SecretData]{}
	for _, secret := range secrets {
		byName[secret.Name] = secret
		// A script or a Secret can choose the workspace, out of our sight.
		if workspace := secret.Labels[workspaceLabel]; workspace != c.where.workspace && c.object.literalEnv(workspaceVariable) == "" {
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
