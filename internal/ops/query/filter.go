// Package query finds the tasks and acts that a person asks about. It changes nothing.
package query

import (
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
)

// Filter narrows a listing. A zero field keeps everything.
type Filter struct {
	Namespace, Kind, Finalizer, Reason string
	OlderThan, Since                   time.Duration
}

// KeepsTask reports whether a task passes the filter.
func (f *Filter) KeepsTask(t *task.Task) bool {
	return f.keepsTarget(t.Kind, t.Namespace, t.Finalizer) && matches(f.Reason, Reason(t)) && f.keepsAge(Since(t))
}

// KeepsAct reports whether an act or an orphan passes the filter.
func (f *Filter) KeepsAct(act *ledger.Act) bool {
	return f.keepsTarget(act.Kind, act.Object.Namespace, act.Finalizer) && matches(f.Reason, string(act.Reason)) && f.keepsAge(act.Time)
}

// KeepsEvent reports whether an event passes the filter.
func (f *Filter) KeepsEvent(data events.Data, at time.Time) bool {
	gvk := schema.FromAPIVersionAndKind(data.Object.APIVersion, data.Object.Kind)
	// An event does not name the plural, and its CRD may be gone.
	plural, _ := meta.UnsafeGuessKindToResource(gvk)
	kind := kube.Kind{Group: gvk.Group, Kind: gvk.Kind, Resource: plural.Resource}
	return f.keepsTarget(kind, data.Object.Namespace, data.Finalizer) && matches(f.Reason, data.Reason) && f.keepsAge(at)
}

func (f *Filter) keepsTarget(kind kube.Kind, namespace, finalizer string) bool {
	return matches(f.Namespace, namespace) && matches(f.Finalizer, finalizer) && (f.Kind == "" || NamesKind(f.Kind, kind))
}

// NamesKind reports whether what a person typed means a kind. It needs no cluster.
func NamesKind(typed string, kind kube.Kind) bool {
	names := []string{kind.Kind, kind.Resource, kind.GroupKind().String(), kind.String()}
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, typed) })
}

func (f *Filter) keepsAge(since time.Time) bool {
	age := time.Since(since)
	return (f.OlderThan == 0 || age >= f.OlderThan) && (f.Since == 0 || age <= f.Since)
}

func matches(wanted, value string) bool { return wanted == "" || wanted == value }

// Fatal reports whether a ledger's error leaves nothing worth showing.
func Fatal(err error) bool {
	_, partial := errors.AsType[*ledger.Unreadable](err)
	return err != nil && !partial
}
