package orphans

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
)

// configure chooses the handler's config: the record's or a policy's, with the person's settings.
func (r *Retry) configure(ctx context.Context) error {
	settings := r.config.Settings
	r.Rule = r.Strip.Rule
	r.configured, r.GivenConfig = settings.Override(policy.Handler{Name: r.Strip.Handler, Config: r.Strip.Config})
	if r.config.Policies != nil {
		rule, err := r.match(ctx)
		if err != nil {
			return err
		}
		r.Rule = rule.ID()
		r.configured, r.GivenConfig = settings.Fill(*rule.Handler)
	}

	for _, key := range settings.Keys {
		if !settings.Has(r.Strip.Handler, key) {
			return fmt.Errorf("--handler-config %s: handler %s has no such key", key, r.Strip.Handler)
		}
		if !slices.Contains(r.GivenConfig, key) {
			return fmt.Errorf("--handler-config %s: rule %s sets that key itself; leave it out, or change the rule", key, r.Rule)
		}
	}
	if err := r.config.Handlers.Check(r.configured); err != nil {
		return fmt.Errorf("the config of handler %s: %w", r.Strip.Handler, err)
	}
	return nil
}

// match finds the snapshot's rule. Only the handler that recorded the IDs knows what they mean.
func (r *Retry) match(ctx context.Context) (*policy.Rule, error) {
	labels, err := r.namespaceLabels(ctx)
	if err != nil {
		return nil, err
	}
	rule, err := r.config.Policies.Match(r.snapshot, labels, r.target.Finalizer)
	if err != nil {
		return nil, err
	}
	decision := policy.Decide(rule, policy.StripByRule)
	if decision.Action != policy.Clean {
		return nil, fmt.Errorf("the policy has no config for %s on %s: %s", r.target.Finalizer, r.snapshot, decision.Message)
	}
	if rule.HandlerName() != r.Strip.Handler {
		return nil, fmt.Errorf("rule %s names handler %s, but handler %s made the record", rule.ID(), rule.HandlerName(), r.Strip.Handler)
	}
	return rule, nil
}

// namespaceLabels are none for a namespace that has gone.
func (r *Retry) namespaceLabels(ctx context.Context) (map[string]string, error) {
	if r.target.Namespace == "" {
		return nil, nil
	}
	namespace, err := r.config.Editor.Client.Get(ctx, kube.Namespaces, "", r.target.Namespace)
	if errors.Is(err, kube.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read namespace %s, to match the policy's rules: %w", r.target.Namespace, err)
	}
	return namespace.Labels, nil
}
