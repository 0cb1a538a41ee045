package flux

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/prune"
)

// maxReleaseSize is over thirty times what a Secret can hold compressed.
const maxReleaseSize = 32 << 20

// What Helm calls a revision.
const (
	deployed    = "deployed"
	superseded  = "superseded"
	uninstalled = "uninstalled"
)

var gzipMagic = []byte{0x1f, 0x8b, 0x08}

// revision is one of the Secrets in which Helm stores a release.
type revision struct {
	*backend.Object[backend.SecretData]
	number int
}

func (r revision) object() *prune.Object {
	return &prune.Object{TypeMeta: r.TypeMeta, ObjectMeta: r.ObjectMeta, Raw: r.Raw}
}

// release is a revision's content. Its manifest holds secrets, so no error quotes it.
type release struct {
	Namespace string `json:"namespace"`
	Info      struct {
		Status string `json:"status"`
	} `json:"info"`
	Manifest string `json:"manifest"`
	Hooks    []hook `json:"hooks"`
}

type hook struct {
	Kind   string   `json:"kind"`
	Name   string   `json:"name"`
	Events []string `json:"events"`
}

func (h hook) String() string { return h.Kind + " " + h.Name }

func (r *release) deleteHooks() []hook {
	return slices.DeleteFunc(slices.Clone(r.Hooks), func(h hook) bool {
		return !slices.Contains(h.Events, "pre-delete") && !slices.Contains(h.Events, "post-delete")
	})
}

// storedRevisions are a release's, the oldest first.
func storedRevisions(ctx context.Context, cluster related.Kubernetes, namespace, name string) ([]revision, error) {
	selector, err := labels.ValidatedSelectorFromSet(labels.Set{"owner": "helm", "name": name})
	if err != nil || name == "" || len(validation.IsDNS1123Label(namespace)) > 0 {
		return nil, backend.Refuse("%q cannot name a Helm release", namespace+"/"+name)
	}
	secrets, err := backend.List[backend.SecretData](ctx, cluster, related.Key{Kind: "Secret", Namespace: namespace}, selector.String())
	if err != nil {
		return nil, err
	}
	var revisions []revision
	for _, secret := range secrets {
		number, _ := strconv.Atoi(secret.Labels["version"])
		if secret.Name == fmt.Sprintf("sh.helm.release.v1.%s.v%d", name, number) {
			revisions = append(revisions, revision{secret, number})
		}
	}
	slices.SortFunc(revisions, func(a, b revision) int { return cmp.Compare(a.number, b.number) })
	return revisions, nil
}

func (r revision) decode(into any) error {
	text, err := unpack(r.Fields.Data["release"])
	if err != nil {
		return backend.Refuse("%s is not a Helm release that can be read: %w", r, err)
	}
	if json.Unmarshal(text, into) != nil {
		return backend.Refuse("%s is not a Helm release that can be read: its JSON is not a release's", r)
	}
	return nil
}

func unpack(stored []byte) ([]byte, error) {
	packed, err := base64.StdEncoding.AppendDecode(nil, stored)
	if err != nil || !bytes.HasPrefix(packed, gzipMagic) {
		return packed, err
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(reader, maxReleaseSize+1))
	if len(text) > maxReleaseSize {
		return nil, fmt.Errorf("it unpacks to over %d MiB", maxReleaseSize>>20)
	}
	return text, err
}

func pack(content map[string]json.RawMessage) ([]byte, error) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(writer).Encode(content), writer.Close())
	return base64.StdEncoding.AppendEncode(nil, packed.Bytes()), err
}

// setStatus records a status in both places where Helm has it, and keeps every other field.
func (r revision) setStatus(ctx context.Context, cluster related.Kubernetes, status string) error {
	var content, info map[string]json.RawMessage
	if err := r.decode(&content); err != nil {
		return err
	}
	if json.Unmarshal(content["info"], &info) != nil || info == nil {
		return backend.Refuse("%s is not a Helm release that can be read: it has no info", r)
	}
	// Text, a time and what was just decoded always encode.
	info["status"], _ = json.Marshal(status)
	if status == uninstalled {
		info["deleted"], _ = json.Marshal(time.Now())
		info["description"], _ = json.Marshal("Uninstalled by lastrites")
	}
	content["info"], _ = json.Marshal(info)
	stored, err := pack(content)
	if err != nil {
		return err
	}

	var patch struct {
		Metadata struct {
			Labels map[string]string `json:"labels"`
		} `json:"metadata"`
		backend.SecretData
	}
	patch.Metadata.Labels = map[string]string{"status": status}
	patch.Data = map[string][]byte{"release": stored}
	return r.Patch(ctx, cluster, patch)
}
