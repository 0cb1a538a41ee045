package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

var services = kube.Kind{Version: "v1", Kind: "Service", Resource: "services", Namespaced: true}

// Unregistered deletes an APIService, on fresh proof that its Service is gone.
// Deleting one whose server is only down can set off garbage collection.
func Unregistered(apiService *kube.Object) *Repair {
	return &Repair{
		Kind: DeleteAPIService, Object: apiService,
		Summary: fmt.Sprintf("Delete %s, whose Service no longer exists", apiService),
		Risk:    "It is not put back; the ledger keeps a copy.",
		prepare: func(ctx context.Context, client *kube.Client, current *kube.Object, _ *ledger.Act, _ mark) (func() error, error) {
			var api struct {
				Spec struct {
					Service corev1.ObjectReference `json:"service"`
				} `json:"spec"`
			}
			if err := current.Decode(&api); err != nil {
				return nil, err
			}
			service, err := client.Get(ctx, services, api.Spec.Service.Namespace, api.Spec.Service.Name)
			if err == nil {
				return nil, fmt.Errorf("%s exists now", service)
			} else if !errors.Is(err, kube.ErrNotFound) {
				return nil, err
			}
			return func() error { return client.DeleteUnchanged(ctx, current) }, nil
		},
	}
}

// Cut breaks a cycle by taking one owner out of a dependent's references. Both
// are being deleted, so the cut spares neither and dooms nothing new.
func Cut(dependent, owner *kube.Object) *Repair {
	return &Repair{
		Kind: CutOwnership, Object: dependent,
		Summary: fmt.Sprintf("Break the cycle: %s stops naming %s as its owner", dependent, owner),
		Risk:    "That owner then goes first.",
		prepare: func(ctx context.Context, client *kube.Client, current *kube.Object, act *ledger.Act, _ mark) (func() error, error) {
			isOwner := func(ref metav1.OwnerReference) bool { return ref.UID == owner.UID }
			others := slices.DeleteFunc(slices.Clone(current.OwnerReferences), isOwner)
			cut := kube.MetadataPatch{Precondition: new(current.Unchanged()), OwnerReferences: others}
			act.Change = encoded(cut.Alone())
			return func() error { return patch(ctx, client, current, cut.Alone()) }, nil
		},
	}
}
