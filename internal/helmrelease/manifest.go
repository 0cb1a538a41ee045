package helmrelease

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

// ResourcePolicy spares an object, whatever its value. Helm reads it from the manifest, not from the live object.
const ResourcePolicy = "helm.sh/resource-policy"

const (
	// maxDocumentSize is more than an API server takes in one request.
	maxDocumentSize = 4 << 20
	maxDocuments    = 20_000
)

// Object is one that a release made.
type Object struct {
	Kind schema.GroupVersionKind
	// Namespace is the release's if the manifest gives none, even for a cluster-scoped kind.
	Namespace, Name string
	Labels          map[string]string
	// Kept means that an uninstall leaves it.
	Kept bool
}

type document struct {
	metav1.TypeMeta
	Metadata struct {
		Namespace, Name     string
		Labels, Annotations map[string]string
	}
}

// parseManifest splits as Helm does, at any line that starts with "---".
func parseManifest(manifest, namespace string) (objects []Object, _ error) {
	position := 0
	for text := range strings.SplitSeq("\n"+manifest, "\n---") {
		if strings.TrimSpace(text) == "" {
			continue
		}
		position++
		if len(text) > maxDocumentSize {
			return nil, fmt.Errorf("document %d of its manifest is over %d MiB", position, maxDocumentSize>>20)
		}
		found, ok := parseDocument(text, namespace)
		if !ok {
			return nil, fmt.Errorf("document %d of its manifest is not a Kubernetes object", position)
		}
		objects = append(objects, found...)
		if max(position, len(objects)) > maxDocuments {
			return nil, fmt.Errorf("its manifest has over %d objects", maxDocuments)
		}
	}
	return objects, nil
}

// parseDocument gives a list's items, and nothing for a document of comments. The parser's errors quote the text, so they are dropped.
func parseDocument(text, namespace string) (objects []Object, ok bool) {
	content := []byte(strings.TrimSpace(text))
	var head *document
	if yaml.Unmarshal(content, &head) != nil {
		return nil, false
	}
	if head == nil {
		return nil, true
	}
	var list struct{ Items []document }
	documents := []document{*head}
	if strings.HasSuffix(head.Kind, "List") && yaml.Unmarshal(content, &list) == nil && list.Items != nil {
		documents = list.Items
	}
	for _, d := range documents {
		if d.APIVersion == "" || d.Kind == "" || d.Metadata.Name == "" {
			return nil, false
		}
		objects = append(objects, Object{
			Kind: d.GroupVersionKind(), Namespace: cmp.Or(d.Metadata.Namespace, namespace), Name: d.Metadata.Name, Labels: d.Metadata.Labels,
			Kept: head.hasPolicy() || d.hasPolicy(),
		})
	}
	return objects, true
}

func (d document) hasPolicy() bool {
	_, has := d.Metadata.Annotations[ResourcePolicy]
	return has
}
