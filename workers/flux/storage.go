package flux

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lastrites/lastrites/internal/helmrelease"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/prune"
)

// revision is one of the Secrets in which Helm stores a release.
type revision struct {
	*backend.Object[backend.SecretData]
	number int
}

func (r revision) object() *prune.Object {
	return &prune.Object{TypeMeta: r.TypeMeta, ObjectMeta: r.ObjectMeta, Raw: r.Raw}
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
		_, number := helmrelease.Revision(secret.Labels)
		if secret.Name == fmt.Sprintf("sh.helm.release.v1.%s.v%d", name, number) {
			revisions = append(revisions, revision{secret, number})
		}
	}
	slices.SortFunc(revisions, func(a, b revision) int { return cmp.Compare(a.number, b.number) })
	return revisions, nil
}

func (r revision) decode() (*helmrelease.Release, error) {
	release, err := helmrelease.Decode(r.Fields.Data[helmrelease.DataKey])
	if err != nil {
		return nil, backend.Refuse("%s: %w", r, err)
	}
	return release, nil
}

// setStatus records a status in both places where Helm has it.
func (r revision) setStatus(ctx context.Context, cluster related.Kubernetes, status string) error {
	stored, err := helmrelease.WithStatus(r.Fields.Data[helmrelease.DataKey], status)
	if err != nil {
		return backend.Refuse("%s: %w", r, err)
	}
	var patch struct {
		Metadata struct {
			Labels map[string]string `json:"labels"`
		} `json:"metadata"`
		backend.SecretData
	}
	patch.Metadata.Labels = map[string]string{"status": status}
	patch.Data = map[string][]byte{helmrelease.DataKey: stored}
	return r.Patch(ctx, cluster, patch)
}
