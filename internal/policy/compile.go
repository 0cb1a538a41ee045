package policy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	kjson "sigs.k8s.io/json"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/duration"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
)

// Options is what policies are checked against.
type Options struct {
	// Catalog says which finalizers are protected. Nil is the built-in one.
	Catalog *catalog.Catalog
	// CheckHandler rejects a handler's config. Nil accepts any.
	CheckHandler func(Handler) error
}

// compiler turns one document into a policy. It carries on past a fault, to
// report the others and to learn what an invalid policy was meant to cover.
type compiler struct {
	Options
	findings
	// scopeUnknown is set when a fault may hide a rule.
	scopeUnknown bool
}

// compile returns a policy that is usable even if invalid, and its faults.
func compile(source string, doc document, options Options) (Policy, []string) {
	if options.Catalog == nil {
		options.Catalog = catalog.Builtin()
	}
	c := &compiler{Options: options, findings: findings{tainted: map[string]bool{}}}
	for _, path := range doc.duplicates {
		c.fail(path, "is given twice: keep one")
	}
	written := c.decode(doc.fields)
	policy := Policy{Name: c.name(written.Metadata), Source: source}
	policy.Observe = c.observes(written.Spec.Mode)
	policy.Rules = c.rules(policy, written.Spec)

	label := fmt.Sprintf("%s: policy %q", source, policy.Name)
	switch {
	case source == ClusterSource:
		label = fmt.Sprintf("%s %q", Kind.Kind, policy.Name)
	case policy.Name == "":
		label = source + ": " + doc.place
	}
	for _, warning := range c.warnings {
		policy.Warnings = append(policy.Warnings, warning.line(label, policy.Rules))
	}
	var faults []string
	for _, fault := range c.faults {
		faults = append(faults, fault.line(label, policy.Rules))
	}
	if err := faultList(faults); err != nil {
		if c.scopeUnknown || len(policy.Rules) == 0 {
			policy.Rules = append(policy.Rules, catchAll(policy.Name, err))
		}
		policy = policy.Invalid(err)
	}
	return policy, faults
}

func (c *compiler) decode(fields map[string]any) (written manifest) {
	body, err := json.Marshal(c.conformFields("", fields, reflect.TypeFor[manifest]()))
	if err == nil {
		err = json.Unmarshal(body, &written)
	}
	if err != nil {
		c.fail("spec", "%v", err)
	}
	return written
}

func (c *compiler) name(metadata json.RawMessage) string {
	var meta metav1.ObjectMeta
	if metadata != nil {
		unknown, err := kjson.UnmarshalStrict(metadata, &meta)
		err = cmp.Or(err, errors.Join(unknown...))
		if err != nil {
			c.fail("metadata", "%v", err)
		}
	}
	if meta.Name == "" {
		c.fail("metadata.name", "is required")
	} else if len(validation.IsDNS1123Subdomain(meta.Name)) > 0 {
		c.fail("metadata.name", `must be a Kubernetes name: lower-case letters, digits, "-" and "."`)
	}
	if meta.Namespace != "" {
		c.warn("metadata.namespace", "has no effect, because a policy covers the whole cluster: use match.namespaces")
	}
	return meta.Name
}

// observes takes a mode that is at fault for Observe, so that not even the guard acts on it.
func (c *compiler) observes(mode *string) bool {
	return c.chooses("spec.mode", mode, "Enforce", "Observe") || c.tainted["spec.mode"]
}

func (c *compiler) rules(policy Policy, spec policySpec) []*Rule {
	if spec.Rules == nil {
		c.fail("spec.rules", "is required")
	} else if len(spec.Rules) == 0 {
		c.warn("spec.rules", "is empty, so the policy does nothing")
	}
	budget := Budget{
		Strips:   c.count("spec.budget.strips", spec.Budget.Strips, 0, DefaultBudget.Strips),
		Cleanups: c.count("spec.budget.cleanups", spec.Budget.Cleanups, 0, DefaultBudget.Cleanups),
		Per:      c.period("spec.budget.per", spec.Budget.Per, DefaultBudget.Per),
	}
	var rules []*Rule
	named := map[string]bool{}
	for i, written := range spec.Rules {
		path := index("spec.rules", i)
		switch name := written.Name; {
		case strings.TrimSpace(name) == "":
			c.fail(path+".name", "is required")
		case len(name) > validation.DNS1123SubdomainMaxLength || safetext.Line(name) != name:
			c.fail(path+".name", "must be at most %d bytes, with no line break or invisible character", validation.DNS1123SubdomainMaxLength)
		case named[name]:
			c.fail(path+".name", "another rule of this policy has the same name")
		}
		named[written.Name] = true

		rule := &Rule{
			Policy: policy.Name, Name: written.Name, Ignore: written.Ignore, AllowProtected: written.AllowProtected, Budget: budget,
			match:        c.matcher(path+".match", written.Match),
			After:        c.delay(path+".after", written.After, DefaultAfter),
			Handler:      c.handler(path+".handler", written.Handler),
			Retry:        c.retry(path+".retry", written.Retry),
			OnDeadLetter: c.onDeadLetter(path+".onDeadLetter", written.OnDeadLetter),
			Guard:        c.guard(path, written),

			CleanWhenCRDDeleted: c.chooses(path+".whenCRDDeleted", written.WhenCRDDeleted, "Escalate", "Clean"),
			NeedsApproval:       c.chooses(path+".approval", written.Approval, "None", "Required"),
			Observe:             policy.Observe,
		}
		if rule.Observe {
			rule.Guard = nil
		}
		if rule.NeedsApproval && rule.Handler == nil && !rule.OnDeadLetter.Strip {
			c.warn(path+".approval", "has no effect, because the rule neither cleans nor strips")
		}
		c.warnOfProtection(path, rule)
		if rule.Ignore && (rule.Handler != nil || rule.OnDeadLetter.Strip) {
			c.warn(path+".ignore", "is true, so the rule's handler and onDeadLetter have no effect")
		}
		rules = append(rules, rule)
	}
	return rules
}

// chooses reads a choice of two words, and reports whether it is not the default.
func (c *compiler) chooses(path string, written *string, omitted, other string) bool {
	if written == nil || *written == omitted {
		return false
	}
	if *written != other {
		c.fail(path, "must be %s or %s, not %q", omitted, other, *written)
	}
	return true
}

func (c *compiler) handler(path string, spec *handlerSpec) *Handler {
	if spec == nil {
		return nil
	}
	handler := &Handler{Name: spec.Name}
	if len(validation.IsDNS1123Label(spec.Name)) > 0 {
		c.fail(path+".name", `must be 1 to 63 lower-case letters, digits or inner "-", not %q`, spec.Name)
	}
	var err error
	if len(spec.Config) > 0 {
		handler.Config, err = json.Marshal(spec.Config)
	}
	if err == nil && c.CheckHandler != nil && !c.tainted[path] {
		err = c.CheckHandler(*handler)
	}
	if err != nil {
		c.fail(path+".config", "%v", err)
	}
	return handler
}

func (c *compiler) retry(path string, spec retrySpec) Retry {
	retry := Retry{
		Attempts: c.count(path+".attempts", spec.Attempts, 1, DefaultRetry.Attempts),
		Initial:  c.period(path+".initial", spec.Initial, DefaultRetry.Initial),
		Max:      c.period(path+".max", spec.Max, DefaultRetry.Max),
		Deadline: c.period(path+".deadline", spec.Deadline, DefaultRetry.Deadline),
	}
	// A default gives way to what was written.
	switch {
	case retry.Initial <= retry.Max:
	case spec.Max == nil:
		retry.Max = retry.Initial
	case spec.Initial == nil:
		retry.Initial = retry.Max
	default:
		c.fail(path+".max", "is shorter than retry.initial")
	}
	return retry
}

func (c *compiler) onDeadLetter(path string, spec onDeadLetterSpec) OnDeadLetter {
	after := c.delay(path+".after", spec.After, 0)
	for i, reason := range spec.Reasons {
		if !slices.Contains(deadletter.Reasons(), reason) {
			c.fail(index(path+".reasons", i), "%q is not one of %v", reason, deadletter.Reasons())
		}
	}
	if !c.chooses(path+".action", spec.Action, "Escalate", "Strip") {
		if spec.Reasons != nil || spec.After != nil {
			c.warn(path, "reasons and after have no effect without action: Strip")
		}
		return OnDeadLetter{}
	}
	if *spec.Action == "Strip" && len(spec.Reasons) == 0 {
		c.fail(path+".reasons", "is required with Strip: name the reasons that make stripping safe, such as [Unreachable]")
	}
	if slices.Contains(spec.Reasons, deadletter.PolicyError) {
		c.warn(path+".reasons", "PolicyError always escalates and is never stripped")
	}
	return OnDeadLetter{Strip: true, Reasons: sortedSet(spec.Reasons), After: after}
}

func (c *compiler) count(path string, written *int, least, omitted int) int {
	if written == nil {
		return omitted
	}
	if *written < least {
		c.fail(path, "must be %d or more, not %d", least, *written)
	}
	return *written
}

// delay is a duration that may be zero.
func (c *compiler) delay(path string, written *durationText, omitted time.Duration) time.Duration {
	if written == nil {
		return omitted
	}
	text := string(*written)
	parsed, err := duration.Parse(text)
	switch {
	case strings.HasPrefix(text, "-"):
		c.fail(path, "must not be negative")
	case err != nil || strings.HasSuffix(text, "0"):
		c.fail(path, "must be %s, not %q", durationForm, text)
	default:
		return parsed
	}
	return omitted
}

// period is a duration that may not.
func (c *compiler) period(path string, written *durationText, omitted time.Duration) time.Duration {
	parsed := c.delay(path, written, omitted)
	if parsed == 0 {
		c.fail(path, "must be longer than 0s")
	}
	return parsed
}
