package guard

import (
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/policy"
)

// want is one user's need of an object in its own namespace.
type want struct {
	kind     schema.GroupKind
	name     string
	isPrefix bool
	by       marks.GuardUser
}

func (w want) covers(object *kube.Object) bool {
	return w.kind == object.Kind.GroupKind() && (w.name == object.Name || (w.isPrefix && strings.HasPrefix(object.Name, w.name)))
}

// wantedIn comes with an error if the list may lack some.
func (g *Credentials) wantedIn(ctx context.Context, rules *policy.Set, namespace string) (wanted []want, doubt error) {
	known := g.userKinds.Load()
	if !rules.Guards() {
		return nil, nil
	}
	if known == nil || known.rules != rules.Version() {
		return nil, errors.New("the cluster's kinds are not known yet")
	}
	var labels map[string]string
	if own, err := g.Client.Get(ctx, kube.Namespaces, "", namespace); err == nil {
		labels = own.Labels
	} else if !kube.Absent(err) {
		return nil, err
	}
	for _, kind := range known.kinds {
		users, err := g.Client.List(ctx, kind, kube.Query{Namespace: namespace})
		doubt = errors.Join(doubt, err)
		for _, user := range users {
			for _, finalizer := range user.Finalizers {
				// A rule that is invalid, or fails on this object, still guards.
				if rule, _ := rules.Match(user, labels, finalizer); rule != nil && rule.Guard != nil {
					wanted = append(wanted, g.wantsOf(user, finalizer, rule.Guard)...)
				}
			}
		}
	}
	return wanted, doubt
}

func (g *Credentials) wantsOf(user *kube.Object, finalizer string, guard *policy.Guard) (wanted []want) {
	by := marks.GuardUser{Group: user.Kind.Group, Kind: user.Kind.Kind, Name: user.Name, Finalizer: finalizer}
	entry := g.Catalog.Lookup(user.Kind, finalizer)
	if keeper, ok := g.Handlers[entry.Handler].(capability.StateKeeper); ok {
		for _, key := range keeper.StateOf(user.Body) {
			if name, isPrefix := strings.CutSuffix(key.Name, "*"); key.Namespace == user.Namespace {
				wanted = append(wanted, want{schema.GroupKind{Group: key.Group, Kind: key.Kind}, name, isPrefix, by})
			}
		}
	}
	for _, need := range slices.Concat(guard.Secrets, entry.Credentials()) {
		// The body was decoded when it was listed.
		named, _ := need.Of(user)
		for _, needed := range named {
			if needed.Namespace == user.Namespace {
				wanted = append(wanted, want{kind: needed.Kind, name: needed.Name, by: by})
			}
		}
	}
	return wanted
}
