package remove

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

// DeleteOrphaning is [Editor.Delete] for an owner whose dependents are to outlast it.
func (e Editor) DeleteOrphaning(ctx context.Context, seen *kube.Object, purpose string) error {
	o := &relatedObjects{Editor: e, purpose: purpose + ", without its dependents"}
	for range maxConflicts {
		object, err := o.undeleted(ctx, seen)
		if object == nil {
			return err
		}
		err = o.change(ctx, ledger.Delete, object, nil, func(ctx context.Context) error {
			_, err := kube.Do(ctx, object.Kind.Request(e.Client.REST.Delete(), object.Namespace).Name(object.Name).
				SetHeader("Content-Type", "application/json").
				Body(fmt.Appendf(nil, `{"propagationPolicy": %q, "preconditions": {"uid": %q, "resourceVersion": %q}}`,
					metav1.DeletePropagationOrphan, object.UID, object.ResourceVersion)))
			return err
		})
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return fmt.Errorf("%s was not deleted, because something changed it before each of %d tries", seen, maxConflicts)
}
