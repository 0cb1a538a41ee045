package repair

import (
	"context"
	"errors"
	"fmt"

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
					Service struct {
						Namespace string `json:"namespace"`
						Name      string `json:"name"`
					} `json:"service"`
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
