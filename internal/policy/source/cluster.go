package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
)

const (
	// retryInterval paces the reading of a cluster that cannot be watched.
	retryInterval = time.Second
	// watchLifetime bounds how long a silently dead connection hides a change.
	watchLifetime = time.Minute
	// openRetries rides out a CRD that is not yet served, or a short outage.
	openRetries = 10
)

// FromCluster reads the FinalizerPolicy objects once. Without the CRD there
// are none. An invalid object is a policy with Err set, not an error. A lack of
// permission is an error, which apierrors.IsForbidden recognises.
func FromCluster(ctx context.Context, client *kube.Client, options policy.Options) ([]policy.Policy, error) {
	objects, err := list(ctx, client)
	return compileAll(objects, options), err
}

func compileAll(objects []*kube.Object, options policy.Options) []policy.Policy {
	var policies []policy.Policy
	for _, object := range objects {
		policies = append(policies, policy.FromObject(object, options))
	}
	return policies
}

// list leaves out a deleted policy that someone's finalizer keeps around.
func list(ctx context.Context, client *kube.Client) ([]*kube.Object, error) {
	objects, err := client.List(ctx, policy.Kind, kube.Query{})
	unserved := apierrors.IsNotFound(err) || (apierrors.IsForbidden(err) && !mayBeServed(ctx, client))
	if !unserved {
		return slices.DeleteFunc(objects, (*kube.Object).Terminating), err
	}
	// A CRD that is not served gives the same 404 as none, and may have objects.
	_, err = client.Get(ctx, kube.CRDs, "", policy.Kind.String())
	switch {
	case err == nil:
		return nil, fmt.Errorf("the CRD %s exists and does not serve %s: apply deploy/crd.yaml again", policy.Kind, policy.Kind.Version)
	case errors.Is(err, kube.ErrNotFound), apierrors.IsForbidden(err):
		return nil, nil
	default:
		return nil, fmt.Errorf("look for the CRD %s: %w", policy.Kind, err)
	}
}

// mayBeServed asks discovery, which anyone may read: a list is forbidden whether or not its kind exists.
func mayBeServed(ctx context.Context, client *kube.Client) bool {
	_, err := kube.Do(ctx, client.REST.Get().AbsPath("/apis", policy.Kind.Group))
	return !apierrors.IsNotFound(err)
}

// clusterPolicies is one reading of the cluster.
type clusterPolicies struct {
	objects  []*kube.Object
	policies []policy.Policy
	// err means that the objects may not be listed.
	err error
}

var errNotAllowed = errors.New("lastrites is not allowed to list " + policy.Kind.String())

// readCluster fails only where trying again may help. The last reading keeps its scope after a refusal.
func (s *Source) readCluster(ctx context.Context, last clusterPolicies) (clusterPolicies, error) {
	objects, err := list(ctx, s.config.Client)
	if apierrors.IsForbidden(err) {
		// A policy that comes first may be written unseen, so no rule may act.
		return clusterPolicies{policies: last.policies, err: errNotAllowed}, nil
	}
	if err != nil {
		return last, fmt.Errorf("read the cluster's policies: %w", err)
	}
	return clusterPolicies{objects: objects, policies: compileAll(objects, s.config.Options)}, nil
}

func (s *Source) openCluster(ctx context.Context) (clusterPolicies, error) {
	retries := backoff.WithContext(backoff.WithMaxRetries(backoff.NewConstantBackOff(retryInterval), openRetries), ctx)
	return backoff.RetryWithData(func() (clusterPolicies, error) { return s.readCluster(ctx, clusterPolicies{}) }, retries)
}

func (s *Source) followCluster(ctx context.Context, last clusterPolicies) {
	warned := false
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		watchCtx, stop := context.WithTimeout(ctx, watchLifetime)
		defer stop()
		// Watching before listing leaves no gap for a change to fall into.
		hints := s.watch(watchCtx)
		for watching := true; watching; _, watching = <-hints {
			read, err := s.readCluster(ctx, last)
			if err != nil && !warned && ctx.Err() == nil {
				s.config.Logger.Warn("Cannot read FinalizerPolicy objects; those last read stay in force", "error", err)
			}
			warned = err != nil
			if err != nil {
				return
			}
			last = read
			s.update(func(in *inputs) { in.cluster = read })
		}
	}, retryInterval)
}

// watch hints that a list is due, until the watch ends or if it cannot start.
// Without the CRD it ends when that appears.
// Policies are few, and a list is a consistent view of all of them.
func (s *Source) watch(ctx context.Context) <-chan struct{} {
	hints := make(chan struct{}, 1)
	watcher, err := s.config.Client.Metadata().Resource(policy.Kind.GVR()).Watch(ctx, metav1.ListOptions{})
	awaitingCRD := apierrors.IsNotFound(err)
	if awaitingCRD {
		ourCRD := metav1.SingleObject(metav1.ObjectMeta{Name: policy.Kind.String()})
		watcher, err = s.config.Client.Metadata().Resource(kube.CRDs.GVR()).Watch(ctx, ourCRD)
	}
	if err != nil {
		close(hints)
		return hints
	}
	go func() {
		defer close(hints)
		defer watcher.Stop()
		for range watcher.ResultChan() {
			if awaitingCRD {
				return
			}
			nudge(hints)
		}
	}()
	return hints
}
