package builtin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers"
)

// inspector deletes nothing. It confirms a cleanup where the catalog proves that the controller would have done none.
type inspector struct{ known *catalog.Catalog }

func (i inspector) Clean(ctx context.Context, req workers.Request) (workers.Result, error) {
	kind := schema.FromAPIVersionAndKind(req.Object.APIVersion, req.Object.Kind)
	object, err := kube.NewObject(kube.Kind{Group: kind.Group, Version: kind.Version, Kind: kind.Kind}, req.Body)
	if err != nil {
		return workers.Result{}, err
	}
	entry := i.known.Lookup(object.Kind, req.Finalizer)
	// Few conditions need the namespace, which costs a request.
	stakes := entry.Stakes(object, nil)
	if stakes.NothingToClean == "" && object.Namespace != "" {
		namespace, err := namespaceOf(ctx, req)
		if err != nil {
			return workers.Result{}, err
		}
		stakes = entry.Stakes(object, namespace)
	}
	if stakes.NothingToClean == "" {
		return workers.Result{Remaining: stakes.LeftBehind}, workers.Terminal(workers.Refused, errors.New(stakes.Refusal()))
	}
	return workers.Result{Outcome: workers.Cleaned, Message: "nothing to clean: " + stakes.NothingToClean}, nil
}

func namespaceOf(ctx context.Context, req workers.Request) (*kube.Object, error) {
	body, err := req.Kubernetes.Get(ctx, related.Key{Kind: kube.Namespaces.Kind, Name: req.Object.Namespace})
	if errors.Is(err, related.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return kube.NewObject(kube.Namespaces, body)
}

func (inspector) CheckConfig(config json.RawMessage) error {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(config, &fields)
	for name := range fields {
		return fmt.Errorf("%s: the handler %s takes no config", name, catalog.Inspect)
	}
	return nil
}
