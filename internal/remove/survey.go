package remove

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/kube"
)

const (
	surveyParallel = 16
	// surveyLife is how long a survey stands in for a watcher.
	surveyLife = 5 * time.Second
)

// survey is a list of every kind in a namespace, or in the whole cluster.
type survey struct {
	taken   time.Time
	byOwner map[types.UID][]*kube.Object
	// some is any one object, or nil if none was found.
	some *kube.Object
	// gaps is set if anything could not be listed.
	gaps error
}

func takeSurvey(ctx context.Context, client *kube.Client, namespace string) (*survey, error) {
	found, err := client.Discover(ctx)
	if err != nil {
		return nil, err
	}
	s := &survey{byOwner: map[types.UID][]*kube.Object{}}
	for version, err := range found.Failed {
		s.gaps = fmt.Errorf("the kinds of %s cannot be listed: %w", version, err)
	}

	var mu sync.Mutex
	var lists errgroup.Group
	lists.SetLimit(surveyParallel)
	for _, served := range found.Kinds {
		// What cannot be deleted, such as metrics, is not stored either.
		if !served.Can("list", "delete") || namespace != "" && !served.Namespaced {
			continue
		}
		lists.Go(func() error {
			objects, err := client.ListStored(ctx, served, namespace)
			mu.Lock()
			defer mu.Unlock()
			for _, object := range objects {
				s.some = object
				for _, owner := range object.OwnerReferences {
					s.byOwner[owner.UID] = append(s.byOwner[owner.UID], object)
				}
			}
			return err
		})
	}
	if err := lists.Wait(); err != nil {
		s.gaps = err
	}
	s.taken = time.Now()
	return s, nil
}

// surveyed is [Terminating] for a process that has no watcher.
type surveyed struct {
	remover *Remover

	mu          sync.Mutex
	byNamespace map[string]*survey
}

// Dependents is every object that names owner, as of a moment ago. It passes
// over what cannot be listed; see [Remover.Unlisted].
func (r *Remover) Dependents(ctx context.Context, owner *kube.Object) ([]*kube.Object, error) {
	found, err := r.recentSurvey(ctx, owner.Namespace)
	if err != nil {
		return nil, err
	}
	return slices.Clone(found.byOwner[owner.UID]), nil
}

// Unlisted says why some dependents in a namespace may be unknown, or is nil.
func (r *Remover) Unlisted(ctx context.Context, namespace string) error {
	found, err := r.recentSurvey(ctx, namespace)
	if err != nil {
		return err
	}
	return found.gaps
}

func (r *Remover) recentSurvey(ctx context.Context, namespace string) (*survey, error) {
	s := r.surveyed
	s.mu.Lock()
	found := s.byNamespace[namespace]
	s.mu.Unlock()
	if found == nil || time.Since(found.taken) > surveyLife {
		var err error
		if found, err = r.surveys.Do(ctx, namespace); err != nil {
			return nil, err
		}
		s.mu.Lock()
		s.byNamespace[namespace] = found
		s.mu.Unlock()
	}
	return found, nil
}

func (s *surveyed) OwnedBy(ctx context.Context, owner *kube.Object) ([]*kube.Object, error) {
	dependents, err := s.remover.Dependents(ctx, owner)
	return slices.DeleteFunc(dependents, func(dependent *kube.Object) bool { return !dependent.Terminating() }), err
}
