package resolve

import (
	"cmp"
	"slices"
	"time"

	"github.com/lastrites/lastrites/internal/builtin"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
)

const (
	briefAttempts = 3
	briefPause    = 500 * time.Millisecond
	// briefDeadline is how long a built-in handler may be pending before --strip applies.
	briefDeadline = time.Minute
)

// rules are the policies, with the catalog's handlers behind them, with a
// person's settings and at the pace of one who is waiting.
type rules struct {
	policies *policy.Set
	known    *catalog.Catalog
	// onlyPolicies keeps the catalog's default handlers from what no rule matches.
	onlyPolicies bool
	// chosen are the optional handlers that the person has named.
	chosen   []string
	settings builtin.Settings
	strip    bool
	timeout  time.Duration
}

func (r rules) Match(object *kube.Object, namespaceLabels map[string]string, finalizer string) (*policy.Rule, error) {
	rule, err := r.match(object, namespaceLabels, finalizer)
	return r.configured(rule), err
}

// configured is a rule, which may be nil, with the settings in its handler's config.
func (r rules) configured(rule *policy.Rule) *policy.Rule {
	if rule.HandlerName() == "" {
		return rule
	}
	handler, _ := r.settings.Fill(*rule.Handler)
	filled := *rule
	filled.Handler = &handler
	return &filled
}

// given has the keys that the settings have added to a case's rule.
func (r rules) given(c *remove.Case) []string {
	if len(r.settings.Keys) == 0 {
		return nil
	}
	written, _ := r.match(c.Object, cmp.Or(c.Namespace, &kube.Object{}).Labels, c.Finalizer)
	if written.HandlerName() == "" {
		return nil
	}
	_, added := r.settings.Fill(*written.Handler)
	return added
}

func (r rules) match(object *kube.Object, namespaceLabels map[string]string, finalizer string) (*policy.Rule, error) {
	matched, err := r.policies.Match(object, namespaceLabels, finalizer)
	if rule := r.builtin(matched, object.Kind, finalizer); matched == nil || (rule != nil && err == nil) {
		return rule, nil
	}
	if err != nil || !r.strip {
		return matched, err
	}
	brief := *matched
	brief.Retry = policy.Retry{
		Attempts: min(matched.Retry.Attempts, briefAttempts), Deadline: min(matched.Retry.Deadline, r.timeout/2),
		Initial: min(matched.Retry.Initial, briefPause), Max: min(matched.Retry.Max, briefPause),
	}
	return &brief, nil
}

// givesWay reports whether a rule, which may be nil, neither cleans up nor forbids it.
func givesWay(rule *policy.Rule) bool {
	if rule == nil {
		return true
	}
	cleans := rule.Handler != nil && rule.Handler.Name != catalog.Inspect
	return !cleans && !rule.Ignore && !rule.Observe && rule.Err == nil
}

// builtin is the catalog's rule, or nil, where it takes the place of the one that matched.
func (r rules) builtin(matched *policy.Rule, kind kube.Kind, finalizer string) *policy.Rule {
	entry := r.known.Lookup(kind, finalizer)
	var handler string
	switch {
	case slices.Contains(r.chosen, entry.OptionalHandler.Name) && givesWay(matched):
		handler = entry.OptionalHandler.Name
	case matched == nil && !r.onlyPolicies:
		handler = entry.DefaultHandler()
	}
	if handler == "" {
		return nil
	}
	rule := &policy.Rule{
		Policy: "catalog", Name: handler, Handler: &policy.Handler{Name: handler},
		Retry: policy.Retry{Attempts: briefAttempts, Initial: briefPause, Max: 2 * briefPause, Deadline: policy.DefaultRetry.Deadline},
	}
	if r.strip {
		rule.Retry.Deadline = min(briefDeadline, r.timeout/2)
	}
	return rule
}

func (r rules) Foresee(kind kube.Kind, namespace, finalizer string) (*policy.Rule, bool) {
	rule, certain := r.policies.Foresee(kind, namespace, finalizer)
	return r.configured(cmp.Or(r.builtin(rule, kind, finalizer), rule)), certain
}

// Version differs from any service's, which therefore judges again what we leave.
func (rules) Version() string { return "resolve" }
