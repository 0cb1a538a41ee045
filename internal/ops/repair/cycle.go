package repair

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

// Cut breaks a cycle by taking one owner out of a dependent's references. Both
// are being deleted, so the cut spares neither and dooms nothing new.
func Cut(dependent, owner *kube.Object) *Repair {
	return &Repair{
		Kind: CutOwnership, Object: dependent,
		Summary: fmt.Sprintf("Break the cycle: %s stops naming %s as its owner", dependent, owner),
		Risk:    "That owner then goes first.",
		prepare: func(ctx context.Context, client *kube.Client, current *kube.Object, act *ledger.Act, _ mark) (func() error, error) {
			var patch struct {
				Metadata struct {
					kube.Precondition
					OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
				} `json:"metadata"`
			}
			patch.Metadata.Precondition = current.Unchanged()
			patch.Metadata.OwnerReferences = slices.DeleteFunc(slices.Clone(current.OwnerReferences), func(ref metav1.OwnerReference) bool {
				return ref.UID == owner.UID
			})
			return patching(ctx, client, current, act, patch)
		},
	}
}
