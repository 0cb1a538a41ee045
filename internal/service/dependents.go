package service

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/pipeline/intake"
	"github.com/lastrites/lastrites/watcher"
)

// watchedDependents answers from the watch, and lists the kinds whose watch is failing.
type watchedDependents struct {
	index   *intake.Index
	watcher *watcher.Watcher
	client  *kube.Client
}

func (d watchedDependents) OwnedBy(ctx context.Context, owner *kube.Object) ([]*kube.Object, []kube.Gap, error) {
	if err := d.watcher.Healthy(); err != nil {
		return nil, nil, fmt.Errorf("the watcher is not working: %w", err)
	}
	var unwatched kube.Discovery
	for resource, failure := range d.watcher.Failing(owner.Namespace) {
		if apierrors.IsForbidden(failure) || apierrors.IsNotFound(failure) || apierrors.IsMethodNotSupported(failure) {
			continue
		}
		served, err := d.client.FindResource(ctx, resource)
		if errors.Is(err, kube.ErrNotServed) {
			continue
		}
		if err != nil {
			return nil, nil, err
		}
		// An aggregated API that is down would cost each release a time-out.
		if aggregated, _ := d.client.Aggregated(ctx, served.Kind); !aggregated {
			unwatched.Kinds = append(unwatched.Kinds, served)
		}
	}
	listed := unwatched.Inventory(owner.Namespace, func(served kube.Served) ([]*kube.Object, error) {
		return d.client.ListStored(ctx, served, owner.Namespace)
	})
	return append(d.index.OwnedBy(owner.UID), listed.OwnedBy(owner.UID)...), listed.Gaps, nil
}
