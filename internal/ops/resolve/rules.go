package resolve

import (
	"cmp"
	"time"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
)

const (
	briefAttempts = 3
	briefPause    = 500 * time.Millisecond
	// briefDeadline is how long a built-in handler may be pending before --strip applies.
	briefDeadline = time.Minute
)

// rules are the policies, with the catalog's handlers behind them and at the
// pace of a person who is waiting.
type rules struct {
	policies *policy.Set
	// fallback is nil if only the policies count.
	fallback *catalog.Catalog
	strip    bool
	timeout  time.Duration
}

func (r rules) Match(object *kube.Object, namespaceLabels map[string]string, finalizer string) (*policy.Rule, error) {
	matched, err := r.policies.Match(object, namespaceLabels, finalizer)
	if matched == nil {
		return r.builtin(object.Kind, finalizer), nil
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

func (r rules) builtin(kind kube.Kind, finalizer string) *policy.Rule {
	if r.fallback == nil {
		return nil
	}
	handler := r.fallback.Lookup(kind, finalizer).DefaultHandler()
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
	return cmp.Or(rule, r.builtin(kind, finalizer)), certain
}

// Version differs from any service's, which therefore judges again what we leave.
func (rules) Version() string { return "resolve" }
