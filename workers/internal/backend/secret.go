package backend

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers"
)

// SecretData is the part of a Secret that handlers read.
type SecretData struct {
	Data map[string][]byte `json:"data"`
}

// Secret reads credentials. A missing Secret is a retryable
// [workers.CredentialsMissing], since someone may be about to restore it.
func Secret(ctx context.Context, cluster related.Kubernetes, namespace, name string) (map[string][]byte, error) {
	if len(validation.IsDNS1123Label(namespace)) > 0 || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, workers.Terminal(workers.CredentialsMissing, fmt.Errorf("%q cannot name a Secret", namespace+"/"+name))
	}
	secret, err := Get[SecretData](ctx, cluster, related.Key{Version: "v1", Kind: "Secret", Namespace: namespace, Name: name})
	if Absent(err) {
		return nil, workers.Retryable(workers.CredentialsMissing, fmt.Errorf("there is no Secret %s/%s; restore it", namespace, name))
	}
	if err != nil {
		return nil, err
	}
	return secret.Fields.Data, nil
}

// SecretKey names one value in a Secret.
type SecretKey struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Key       string `json:"key"`
}

// Read returns the value. A missing or empty one is [workers.CredentialsMissing].
func (s SecretKey) Read(ctx context.Context, cluster related.Kubernetes) ([]byte, error) {
	data, err := Secret(ctx, cluster, s.Namespace, s.Name)
	if err != nil {
		return nil, err
	}
	if len(data[s.Key]) == 0 {
		return nil, workers.Retryable(workers.CredentialsMissing, fmt.Errorf("there is no key %q in Secret %s/%s", s.Key, s.Namespace, s.Name))
	}
	return data[s.Key], nil
}
