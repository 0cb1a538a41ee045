package marks

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
)

// Remembered asks for each object once, for a look at many that share a
// namespace or a Cluster. It is for one goroutine.
func Remembered(lookup Lookup) Lookup {
	type key struct {
		kind            schema.GroupKind
		namespace, name string
	}
	type answer struct {
		object *kube.Object
		err    error
	}
	answers := map[key]answer{}
	return func(ctx context.Context, kind schema.GroupKind, namespace, name string) (*kube.Object, error) {
		asked := key{kind, namespace, name}
		given, known := answers[asked]
		if !known {
			given.object, given.err = lookup(ctx, kind, namespace, name)
			answers[asked] = given
		}
		return given.object, given.err
	}
}
