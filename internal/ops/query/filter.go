// Package query finds the tasks, acts and objects that a person asks about. It changes nothing.
package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/wildcard"
)

// Filter narrows a listing. A zero field keeps everything.
type Filter struct {
	Namespace, Kind, Reason string
	// Finalizer may have wildcards.
	Finalizer string
	// Selector is tried on an object's labels, laid over those of its namespace.
	Selector         string
	OlderThan, Since time.Duration
	// Object is any part of "Kind namespace/name", in any case.
	Object string
	// From is the first moment that is kept, and Until the first that is not.
	From, Until time.Time
	// Actor and Action apply to acts alone.
	Actor, Action string
}

// Sieve is one pass of a [Filter]. It counts what it hides, so that a short list cannot pass for the whole.
type Sieve struct {
	filter Filter
	ctx    context.Context
	// client is nil if the records' cluster cannot be reached.
	client *kube.Client
	// meant is the kind that the cluster takes the filter's for, which may be a short name.
	meant    schema.GroupKind
	kindErr  error
	selector labels.Selector
	labels   labelReader
	tally
}

// Sieve starts a pass. With a nil client it knows neither short names nor live objects' labels.
func (f Filter) Sieve(ctx context.Context, client *kube.Client) (*Sieve, error) {
	if err := wildcard.Check(f.Finalizer); err != nil {
		return nil, fmt.Errorf("--finalizer %w", err)
	}
	selector, err := labels.Parse(f.Selector)
	if err != nil {
		return nil, fmt.Errorf("-l %q: %w", f.Selector, err)
	}
	s := &Sieve{filter: f, ctx: ctx, client: client, selector: selector, tally: tally{kinds: map[string]bool{}}}
	if f.Kind != "" && client != nil {
		s.meant, s.kindErr = kindMeant(ctx, client, f.Kind)
	}
	return s, nil
}

// kindMeant is zero for a full name that several kinds share, which [NamesKind] matches by itself.
func kindMeant(ctx context.Context, client *kube.Client, typed string) (schema.GroupKind, error) {
	discovery, err := client.Discover(ctx)
	if err != nil {
		return schema.GroupKind{}, err
	}
	kinds, err := diagnose.KindsNamed(discovery, typed)
	if len(kinds) != 1 {
		return schema.GroupKind{}, err
	}
	return kinds[0].GroupKind(), nil
}

// record is what a filter sees of anything.
type record struct {
	kind              kube.Kind
	object            events.ObjectReference
	finalizer, reason string
	since             time.Time
	// labels may return some along with its error.
	labels func() (labels.Set, error)
}

// KeepsTask reports whether a task passes the filter. Its labels are those that its object has now.
func (s *Sieve) KeepsTask(t *task.Task) bool {
	return s.keeps(record{t.Kind, t.Object(), t.Finalizer, Reason(t), Since(t), func() (labels.Set, error) { return s.labelsOfTask(t) }})
}

// KeepsAct reports whether an act or an orphan passes the filter. Its labels are those that it recorded.
func (s *Sieve) KeepsAct(act *ledger.Act) bool {
	if !matches(s.filter.Actor, act.Actor) || !matches(s.filter.Action, string(act.Action)) {
		s.Hide()
		return false
	}
	return s.keeps(record{act.Kind, act.Object, act.Finalizer, string(act.Reason), act.Time, recorded(act.Labels)})
}

// KeepsEvent reports whether an event passes the filter.
func (s *Sieve) KeepsEvent(data events.Data, at time.Time) bool {
	gvk := schema.FromAPIVersionAndKind(data.Object.APIVersion, data.Object.Kind)
	// An event does not name the plural, and its CRD may be gone.
	plural, _ := meta.UnsafeGuessKindToResource(gvk)
	kind := kube.Kind{Group: gvk.Group, Kind: gvk.Kind, Resource: plural.Resource}
	return s.keeps(record{kind, data.Object, data.Finalizer, data.Reason, at, recorded(nil)})
}

// Selects reports whether a live object passes the filter's selector. No other field applies.
func (s *Sieve) Selects(object *kube.Object) bool {
	selected := s.selects(func() (labels.Set, error) { return s.overNamespace(object.Labels, object.Namespace) })
	s.count(selected)
	return selected
}

// KeepsLive reports whether a finalizer on a live object passes the filter's kind, finalizer and selector.
func (s *Sieve) KeepsLive(object *kube.Object, finalizer string) bool {
	return s.ofKind(object.Kind) && s.ofFinalizer(finalizer) && s.Selects(object)
}

// CheckKind fails for a kind that the cluster does not have.
func (s *Sieve) CheckKind() error { return s.kindErr }

func (s *Sieve) keeps(r record) bool {
	f := s.filter
	ofKind := s.ofKind(r.kind)
	kept := ofKind && s.ofFinalizer(r.finalizer) && f.keepsObject(r.object) && matches(f.Reason, r.reason) && f.keepsAge(r.since)
	if kept {
		kept = s.selects(r.labels)
	}
	s.count(kept)
	s.sawKind(r.kind, ofKind)
	return kept
}

func (s *Sieve) ofKind(kind kube.Kind) bool {
	return s.filter.Kind == "" || NamesKind(s.filter.Kind, kind) || (!s.meant.Empty() && s.meant == kind.GroupKind())
}

func (s *Sieve) ofFinalizer(finalizer string) bool {
	return s.filter.Finalizer == "" || (finalizer != "" && wildcard.Match(s.filter.Finalizer, finalizer))
}

// NamesKind reports whether what a person typed means a kind. It needs no cluster.
func NamesKind(typed string, kind kube.Kind) bool {
	names := []string{kind.Kind, kind.Resource, kind.GroupKind().String(), kind.String()}
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, typed) })
}

func (f Filter) keepsObject(object events.ObjectReference) bool {
	named := f.Object == "" || strings.Contains(strings.ToLower(object.String()), strings.ToLower(f.Object))
	return named && matches(f.Namespace, object.Namespace)
}

func (f Filter) keepsAge(since time.Time) bool {
	if since.Before(f.From) || (!f.Until.IsZero() && !since.Before(f.Until)) {
		return false
	}
	age := time.Since(since)
	return (f.OlderThan == 0 || age >= f.OlderThan) && (f.Since == 0 || age <= f.Since)
}

func matches(wanted, value string) bool { return wanted == "" || wanted == value }

// Fatal reports whether a ledger's error leaves nothing worth showing.
func Fatal(err error) bool {
	_, partial := errors.AsType[*ledger.Unreadable](err)
	return err != nil && !partial
}
