package flux

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/lastrites/lastrites/internal/related"
)

const (
	// maxDocumentSize is more than an API server takes in one request.
	maxDocumentSize = 4 << 20
	maxDocuments    = 20_000
)

// document is one object of a release's manifest.
type document struct {
	metav1.TypeMeta
	Metadata struct {
		Namespace   string            `json:"namespace"`
		Name        string            `json:"name"`
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
}

// key has the release's namespace by default, which a cluster-scoped kind ignores.
func (d document) key(releaseNamespace string) related.Key {
	kind := d.GroupVersionKind()
	namespace := cmp.Or(d.Metadata.Namespace, releaseNamespace)
	return related.Key{Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Namespace: namespace, Name: d.Metadata.Name}
}

// parseManifest splits as Helm does, at any line that starts with "---".
func parseManifest(manifest string) ([]document, error) {
	var documents []document
	position := 0
	for text := range strings.SplitSeq("\n"+manifest, "\n---") {
		if strings.TrimSpace(text) == "" {
			continue
		}
		position++
		if len(text) > maxDocumentSize {
			return nil, fmt.Errorf("document %d of its manifest is over %d MiB", position, maxDocumentSize>>20)
		}
		found, ok := parseDocument(text)
		if !ok {
			return nil, fmt.Errorf("document %d of its manifest is not a Kubernetes object", position)
		}
		documents = append(documents, found...)
		if max(position, len(documents)) > maxDocuments {
			return nil, fmt.Errorf("its manifest has over %d objects", maxDocuments)
		}
	}
	return documents, nil
}

// parseDocument gives a list's items, and nothing for a document of comments. The parser's errors quote the text, so they are dropped.
func parseDocument(text string) (documents []document, ok bool) {
	content := []byte(strings.TrimSpace(text))
	var head *document
	if yaml.Unmarshal(content, &head) != nil {
		return nil, false
	}
	if head == nil {
		return nil, true
	}
	var list struct {
		Items []document `json:"items"`
	}
	documents = []document{*head}
	if strings.HasSuffix(head.Kind, "List") && yaml.Unmarshal(content, &list) == nil && list.Items != nil {
		documents = list.Items
	}
	for i, d := range documents {
		if d.APIVersion == "" || d.Kind == "" || d.Metadata.Name == "" {
			return nil, false
		}
		// Helm looks for a resource policy on the list.
		if policy, spared := head.Metadata.Annotations[resourcePolicy]; spared {
			documents[i].Metadata.Annotations = map[string]string{resourcePolicy: policy}
		}
	}
	return documents, true
}
