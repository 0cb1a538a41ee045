package service

import (
	"context"
	"sync"

	"github.com/cenkalti/backoff/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/prevent/guard"
	"github.com/lastrites/lastrites/watcher"
)

// guard runs the guard role until ctx ends.
func (s *service) guard(ctx context.Context) error {
	// The guard keeps to the watched namespaces, and needs Secrets whichever groups are watched.
	namespaces, err := watcher.New(watcher.Config{
		REST: s.Scope.REST, Namespaces: s.Scope.Namespaces, ExcludeNamespaces: s.Scope.ExcludeNamespaces,
	}, s.intake.Index)
	if err != nil {
		return err
	}
	keeper, err := s.keeper(ctx)
	if err != nil {
		return err
	}
	pins := &guard.Pins{Client: s.Client, Keeper: keeper, Groups: s.PinGroups, Log: s.Log}
	credentials := &guard.Credentials{
		Client: s.Client, Catalog: s.Catalog, Handlers: s.Handlers, Policies: s.policies, Log: s.Log, Keeper: keeper,
		Namespaces: s.Scope.Namespaces, Holding: s.intake.Index.Guarded,
		Watched: func(name string) bool {
			return namespaces.Covers(events.ObjectReference{APIVersion: "v1", Kind: "Namespace", Name: name})
		},
	}
	var running sync.WaitGroup
	running.Go(func() { pins.Run(ctx) })
	credentials.Run(ctx)
	running.Wait()
	return nil
}

// keeper goes by the store alone in a cluster that will not say who we are.
func (s *service) keeper(ctx context.Context) (marks.Keeper, error) {
	account, err := backoff.RetryWithData(func() (string, error) {
		account, err := s.Client.User(ctx)
		if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
			return "", nil
		}
		return account, err
	}, backoff.WithContext(backoff.NewExponentialBackOff(), ctx))
	return marks.Keeper{Account: account, Store: s.store.ID()}, err
}
