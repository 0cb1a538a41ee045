package terraform

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

const (
	stateKey       = "tfstate"
	suffixLabel    = "tfstateSecretSuffix"
	workspaceLabel = "tfstateWorkspace"

	stateFormat   = 4
	maxStateBytes = 64 << 20
)

// state is a Terraform state file.
type state struct {
	raw       []byte
	lineage   string
	serial    int64
	instances []instance
}

// instance is one managed thing.
type instance struct{ address, id string }

func (i instance) String() string { return workers.Resource{ID: i.address, Name: i.id}.String() }

type stateResource struct {
	Module    string          `json:"module"`
	Mode      string          `json:"mode"`
	Type      string          `json:"type"`
	Name      string          `json:"name"`
	Instances []stateInstance `json:"instances"`
}

type stateInstance struct {
	Index      json.RawMessage `json:"index_key"`
	Deposed    string          `json:"deposed"`
	Attributes struct {
		ID json.RawMessage `json:"id"`
	} `json:"attributes"`
	Sensitive json.RawMessage `json:"sensitive_attributes"`
}

// parseState quotes nothing of the state in its errors.
func parseState(raw []byte) (state, error) {
	var file struct {
		Version   int             `json:"version"`
		Lineage   string          `json:"lineage"`
		Serial    int64           `json:"serial"`
		Resources []stateResource `json:"resources"`
	}
	// An encrypted state, or one of an older format, would seem to hold nothing.
	if json.Unmarshal(raw, &file) != nil || file.Version != stateFormat {
		return state{}, fmt.Errorf("is encrypted, damaged, or not of format %d", stateFormat)
	}
	parsed := state{raw: raw, lineage: file.Lineage, serial: file.Serial}
	for _, resource := range file.Resources {
		if resource.Mode == "data" {
			continue
		}
		for _, each := range resource.Instances {
			parsed.instances = append(parsed.instances, resource.instance(each))
		}
	}
	return parsed, nil
}

func (r stateResource) instance(stored stateInstance) instance {
	found := instance{address: strings.TrimPrefix(r.Module+"."+r.Type+"."+r.Name, ".")}
	if len(stored.Index) > 0 {
		found.address += "[" + string(stored.Index) + "]"
	}
	if stored.Deposed != "" {
		found.address += " deposed " + stored.Deposed
	}
	// The ID of a random value is the value, which is often a password.
	if !strings.HasPrefix(r.Type, "random_") && !bytes.Contains(stored.Sensitive, []byte(`"id"`)) {
		// An ID that is not a string is left out.
		_ = json.Unmarshal(stored.Attributes.ID, &found.id)
	}
	return found
}

// fresh reports whether nothing has written the state since init made it.
func (s state) fresh() bool { return s.serial <= 1 }

func (s state) version() string { return fmt.Sprintf("%.64s/%d", s.lineage, s.serial) }

// emptied is the state as a complete destroy leaves it.
func (s state) emptied() (state, error) {
	var file map[string]json.RawMessage
	if err := json.Unmarshal(s.raw, &file); err != nil {
		return state{}, err
	}
	file["serial"], file["resources"], file["outputs"] = strconv.AppendInt(nil, s.serial+1, 10), []byte("[]"), []byte("{}")
	delete(file, "check_results")
	raw, err := json.MarshalIndent(file, "", "  ")
	if err != nil {
		return state{}, err
	}
	return parseState(raw)
}

// storedState is a state in the Secrets of the kubernetes backend.
type storedState struct {
	state
	secret *backend.Object[backend.SecretData]
	// split is set if it continues in further Secrets.
	split bool
}

func (s *storedState) recreatedAfter(deletion *metav1.Time) bool {
	return s.fresh() && deletion.Before(&s.secret.CreationTimestamp)
}

// readState fails only if another attempt may do better. It lists by label, so
// that an object cannot have just any Secret read.
func (c *cleanup) readState(ctx context.Context) error {
	secrets, err := backend.List[backend.SecretData](ctx, c.cluster,
		workers.Key{Kind: "Secret", Namespace: c.where.namespace}, stateKey+"=true,"+suffixLabel+"="+c.where.suffix)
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
		if workspace := secret.Labels[workspaceLabel]; workspace != c.where.workspace && c.object.literalEnv("TF_WORKSPACE") == "" {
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
		compressed, stored.split = append(compressed, part.Fields.Data[stateKey]...), true
	}
	var err error
	if stored.state, err = decompressState(compressed); err != nil {
		return nil, fmt.Errorf("%s %w", c.where, err)
	}
	return stored, nil
}

func decompressState(compressed []byte) (state, error) {
	var raw []byte
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err == nil {
		raw, err = io.ReadAll(io.LimitReader(reader, maxStateBytes+1))
	}
	switch {
	case err != nil:
		return state{}, errors.New("is not whole gzip data")
	case len(raw) > maxStateBytes:
		return state{}, fmt.Errorf("is over %d MiB", maxStateBytes>>20)
	}
	return parseState(raw)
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
