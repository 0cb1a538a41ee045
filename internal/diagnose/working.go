package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
)

// workLasts is how long a sign of progress counts.
const workLasts = 10 * time.Minute

// The words by which a condition's type or reason tells of the deletion.
var (
	progressing = regexp.MustCompile(`Deleting|Terminating|Uninstalling|Draining|Finalizing`)
	failing     = regexp.MustCompile(`Fail|Error|Stalled|Degraded`)
)

// Working says how a finalizer's controller shows that it is at work on an object, which
// needs its body. It is empty unless the controller is ready, and has shown progress
// lately with no failure since.
func (d Diagnoser) Working(ctx context.Context, object *kube.Object, finalizer string) string {
	d = d.withDefaults()
	how := progressOf(object, d.Catalog.Lookup(object.Kind, finalizer), d.Now(), func(kind schema.GroupKind, query kube.Query) []*kube.Object {
		return d.fetchSigns(ctx, kind, query)
	})
	if how == "" {
		return ""
	}
	w, err := d.newWalk(ctx)
	if err != nil || w.candidatesFor(object, Finalizer{Name: finalizer, Manager: managerOf(object, finalizer)}).state().health != ready {
		return ""
	}
	return how
}

// signLister gives what it can of the objects that may tell of a controller's work.
type signLister func(schema.GroupKind, kube.Query) []*kube.Object

// fetchSigns reads bodies only of Events. Another sign may be a Secret.
func (d Diagnoser) fetchSigns(ctx context.Context, kind schema.GroupKind, query kube.Query) (signs []*kube.Object) {
	query.PageTimeout = d.Timeout
	if kind == kube.Events.GroupKind() {
		_ = d.Client.Each(ctx, kube.Events, query, func(event *kube.Object) { signs = append(signs, event) })
		return signs
	}
	if served, err := d.Client.Find(ctx, kind); err == nil {
		signs, _ = d.Client.ListMetadata(ctx, served.Kind, query)
	}
	return signs
}

// listSigns is fetchSigns for many objects, which share the lists.
func (w *walk) listSigns(kind schema.GroupKind, query kube.Query) (signs []*kube.Object) {
	if kind == kube.Events.GroupKind() {
		signs, _ = w.listUsers(w.ctx, w.served[kind], query)
		return signs
	}
	return w.labelled(kind, query)
}

func (w *walk) labelled(kind schema.GroupKind, query kube.Query) (signs []*kube.Object) {
	selector, _ := labels.Parse(query.Labels)
	for _, sign := range w.listKind(kind, query.Namespace, false).objects {
		if selector.Matches(labels.Set(sign.Labels)) {
			signs = append(signs, sign)
		}
	}
	return signs
}

// timeline is the latest progress and the latest failure of a deletion.
type timeline struct {
	deleted, progressed, failed time.Time
	how                         string
}

// progress takes no time from before the deletion, of which it tells.
func (t *timeline) progress(at time.Time, how string) {
	at = later(at, t.deleted)
	if at.After(t.progressed) {
		t.progressed = at
		t.how = how
	}
}

// failure counts from the deletion too, since one that still stands may be older.
func (t *timeline) failure(at time.Time) { t.failed = later(t.failed, later(at, t.deleted)) }

func progressOf(object *kube.Object, entry *catalog.Entry, now time.Time, list signLister) string {
	t := timeline{deleted: object.DeletionTimestamp.Time}
	t.readConditions(object)
	events := kube.Query{Namespace: cmp.Or(object.Namespace, metav1.NamespaceDefault), Fields: "involvedObject.uid=" + string(object.UID)}
	t.readEvents(list(kube.Events.GroupKind(), events), object)
	if entry.ProgressIn != nil {
		if query, err := entry.ProgressIn.Of(object); err == nil {
			t.readSigns(list(entry.ProgressIn.GroupKind(), query), query)
		}
	}
	// The times are whole seconds, so a tie is a failure.
	if now.Sub(t.progressed) > workLasts || !t.progressed.After(t.failed) {
		return ""
	}
	return t.how
}

func (t *timeline) readConditions(object *kube.Object) {
	for _, c := range conditionsOf(object) {
		changed, _ := time.Parse(time.RFC3339, c.Changed)
		switch {
		case !c.troubled():
		case failing.MatchString(c.Type + c.Reason):
			t.failure(changed)
		case progressing.MatchString(c.Type + c.Reason):
			t.progress(changed, quote(fmt.Sprintf("its condition %s=%s says %s", c.Type, c.Status, cmp.Or(c.Reason, "so"))))
		}
	}
}

func (t *timeline) readEvents(events []*kube.Object, object *kube.Object) {
	for _, item := range events {
		var event corev1.Event
		if item.Decode(&event) != nil || event.InvolvedObject.UID != object.UID || event.ReportingController == kube.Component {
			continue
		}
		switch seen := lastSeen(event); {
		case seen.Before(t.deleted):
		case event.Type == corev1.EventTypeWarning:
			t.failure(seen)
		// What was said in the second of the deletion may have come before it.
		case seen.After(t.deleted) || progressing.MatchString(event.Reason):
			t.progress(seen, quote("its latest Event says "+event.Reason))
		}
	}
}

func (t *timeline) readSigns(signs []*kube.Object, query kube.Query) {
	for _, sign := range signs {
		var written time.Time
		for _, entry := range sign.ManagedFields {
			written = later(written, ptr.Deref(entry.Time, metav1.Time{}).Time)
		}
		t.progress(written, fmt.Sprintf("the %s has the labels %s", sign, query.Labels))
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
