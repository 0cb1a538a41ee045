package rescue

import (
	"context"
	"fmt"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

// hold keeps every other lastrites from the object's cleanup, also after a crash.
func (r Rescuer) hold(ctx context.Context, plan *Plan) error {
	_, err := r.edit(ctx, plan.Object, func(current *kube.Object) (*patch, error) {
		// Another's hold stays, and stops the rescue at its next check.
		if _, held := current.Annotations[marks.HoldAnnotation]; held {
			return nil, nil
		}
		return holdPatch(new(plan.Saved.Hold())), nil
	})
	if err != nil && !kube.Absent(err) {
		return fmt.Errorf("put a hold on it: %w", err)
	}
	return nil
}

func holdPatch(value *string) *patch {
	return metadataPatch(kube.MetadataPatch{Annotations: map[string]*string{marks.HoldAnnotation: value}})
}

// lift takes a rescue's hold off those objects that have it. A controller that copies annotations may never remove one.
func (r Rescuer) lift(ctx context.Context, rescue *ledger.Saved, objects []*kube.Object) error {
	for _, object := range objects {
		if !rescue.Holds(object) {
			continue
		}
		_, err := r.edit(ctx, object, func(current *kube.Object) (*patch, error) {
			if !rescue.Holds(current) {
				return nil, nil
			}
			return holdPatch(nil), nil
		})
		if err != nil && !kube.Absent(err) {
			return fmt.Errorf("lift the hold on %s: %w", object, err)
		}
	}
	return nil
}
