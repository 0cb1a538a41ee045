package remove

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/kube"
)

// DeleteOrphaning is [Editor.Delete] for an owner whose dependents are to outlast it.
func (e Editor) DeleteOrphaning(ctx context.Context, object *kube.Object, purpose string) error {
	return (&relatedObjects{Editor: e, purpose: purpose}).delete(ctx, object.Body, metav1.DeletePropagationOrphan)
}
