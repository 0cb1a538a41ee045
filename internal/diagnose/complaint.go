package diagnose

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/lastrites/lastrites/internal/kube"
)

// complaint is something that a controller says has gone wrong.
type complaint struct {
	// topic is the same for complaints of one sort.
	topic string
	// message is the controller's own, whole, and text is the complaint as it is quoted.
	message, text string
}

// complaintsOf lists what has been said of an object since its deletion began: Events, latest first, and then its status.
func (w *walk) complaintsOf(n *Node) []complaint {
	if n.complaints != nil {
		return n.complaints
	}
	n.complaints = []complaint{}
	grace := time.Duration(ptr.Deref(n.Object.DeletionGracePeriodSeconds, 0)) * time.Second
	began := n.Object.DeletionTimestamp.Add(-grace)
	for _, event := range w.warningEvents(n.Object) {
		if !lastSeen(event).Before(began) && event.ReportingController != kube.Component {
			n.complaints = append(n.complaints, complaint{event.Reason, event.Message, eventText(event)})
		}
	}
	if !w.loadBody(n) {
		return n.complaints
	}
	for _, c := range conditionsOf(n.Object) {
		// A deletion raises the generation.
		stale := c.Generation > 0 && c.Generation < n.Object.Generation
		if c.troubled() && c.Message != "" && !stale {
			n.complaints = append(n.complaints, complaint{c.Type + c.Reason, c.Message, c.String()})
		}
	}
	n.complaints = append(n.complaints, w.errorFields(n.Object)...)
	return n.complaints
}

// errorField is the name of a field of a status that tells of a failure.
var errorField = regexp.MustCompile(`(?i)(error|failure|^reason|^message)(s|message|reason)?$`)

// errorFields finds what a status says outside its conditions, as a text or as something with a message.
func (w *walk) errorFields(object *kube.Object) (found []complaint) {
	var body struct {
		Status map[string]json.RawMessage `json:"status"`
	}
	redacted, _ := object.Redacted(w.Catalog.SecretPaths(object.Kind.GroupKind())...)
	// A status of another shape tells nothing.
	_ = json.Unmarshal(redacted, &body)
	for _, name := range slices.Sorted(maps.Keys(body.Status)) {
		if message := messageIn(body.Status[name]); errorField.MatchString(name) && message != "" {
			found = append(found, complaint{name, message, quote("status." + name + ": " + message)})
		}
	}
	return found
}

func messageIn(value json.RawMessage) string {
	var (
		text   string
		list   []json.RawMessage
		detail struct{ Message, Description string }
	)
	switch {
	case json.Unmarshal(value, &text) == nil:
		return strings.TrimSpace(text)
	case json.Unmarshal(value, &list) == nil && len(list) > 0:
		return messageIn(list[len(list)-1])
	case json.Unmarshal(value, &detail) == nil:
		return cmp.Or(detail.Message, detail.Description)
	}
	return ""
}

// warningEvents are an object's latest few.
func (w *walk) warningEvents(object *kube.Object) []corev1.Event {
	kind, served := w.served[kube.Events.GroupKind()]
	if !served {
		return nil
	}
	namespace := cmp.Or(object.Namespace, metav1.NamespaceDefault)
	byObject, err := w.warned.Get(namespace, func() (map[types.UID][]corev1.Event, error) {
		items, err := w.listUsers(w.ctx, kind, kube.Query{Namespace: namespace, Fields: "type=" + corev1.EventTypeWarning})
		var warnings []corev1.Event
		for _, item := range items {
			var event corev1.Event
			if item.Decode(&event) == nil {
				warnings = append(warnings, event)
			}
		}
		slices.SortStableFunc(warnings, func(a, b corev1.Event) int { return lastSeen(b).Compare(lastSeen(a)) })
		byObject := map[types.UID][]corev1.Event{}
		for _, event := range warnings {
			if about := event.InvolvedObject.UID; len(byObject[about]) < fewFacts {
				byObject[about] = append(byObject[about], event)
			}
		}
		return byObject, err
	})
	w.couldNot("list", "events", err)
	return byObject[object.UID]
}

func lastSeen(event corev1.Event) time.Time {
	if event.Series != nil {
		return event.Series.LastObservedTime.Time
	}
	return cmp.Or(event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time)
}

func eventText(event corev1.Event) string {
	times := ""
	if event.Count > 1 {
		times = fmt.Sprintf(" (%d times)", event.Count)
	}
	return quote(fmt.Sprintf("Event %s%s: %s", event.Reason, times, event.Message))
}
