package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/pipeline/intake"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/watcher"
)

// watchedScope answers from the watch, and lists the kinds whose watch is failing.
type watchedScope struct {
	index   *intake.Index
	watcher *watcher.Watcher
	client  *kube.Client
}

func (s watchedScope) Excludes(target task.Target) string {
	if s.watcher.Covers(target.Object()) {
		return ""
	}
	return "its namespace or API group is not watched"
}

func (s watchedScope) DeletedBy(object *kube.Object) time.Time { return s.index.FirstSeen(object) }

func (s watchedScope) Terminating(ctx context.Context, owner *kube.Object) ([]*kube.Object, []kube.Gap, error) {
	if err := s.watcher.Healthy(); err != nil {
		return nil, nil, fmt.Errorf("the watcher is not working: %w", err)
	}
	var unwatched kube.Discovery
	for resource, failure := range s.watcher.Failing(owner.Namespace) {
		if apierrors.IsForbidden(failure) || apierrors.IsNotFound(failure) || apierrors.IsMethodNotSupported(failure) {
			continue
		}
		served, err := s.client.FindResource(ctx, resource)
		if errors.Is(err, kube.ErrNotServed) {
			continue
		}
		if err != nil {
			return nil, nil, err
		}
		// An aggregated API that is down would cost each release a time-out.
		if aggregated, _ := s.client.Aggregated(ctx, served.Kind); !aggregated {
			unwatched.Kinds = append(unwatched.Kinds, served)
		}
	}
	listed := unwatched.Inventory(owner.Namespace, func(served kube.Served) ([]*kube.Object, error) {
		return s.client.ListStored(ctx, served, owner.Namespace)
	})
	return append(s.index.OwnedBy(owner.UID), listed.OwnedBy(owner.UID)...), listed.Gaps, nil
}

// watches reports whether a change to an object would be seen.
func (s *service) watches(object task.Target) bool {
	return s.watcher.Covers(object.Object()) && s.watcher.Failing(object.Namespace)[object.Kind.GVR().GroupResource()] == nil
}
