package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/kube"
)

// fewFacts bounds each sort of evidence.
const fewFacts = 3

type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	Changed string `json:"lastTransitionTime"`
}

func (c condition) String() string {
	return quote(strings.Join(appendNew(nil, "Condition "+c.Type+"="+c.Status, c.Reason, c.Message), ": "))
}

// troubled guesses a condition's polarity from its name.
func (c condition) troubled() bool {
	troubles := []string{"Fail", "Error", "Remaining", "Degraded", "Stalled", "Deleting", "Terminating", "Paused", "Blocked"}
	negative := slices.ContainsFunc(troubles, func(word string) bool { return strings.Contains(c.Type, word) })
	return negative == (c.Status == "True")
}

// complete gives a cause what can only be said once all that it blocks is known.
func (w *walk) complete(cause *Cause) {
	if cause.Steps.has("--repair") && slices.ContainsFunc(cause.Blocks, w.abandoned) {
		cause.Steps.Advice += " No controller is in sight to finish after that, so it may also take --strip."
	}
	w.warnOfCleanup(cause)
	cause.Remedy = cause.Steps.String()
	if !w.gathersEvidence {
		return
	}
	cause.Wholesale = w.wholesale(cause.Steps)
	own := slices.IndexFunc(cause.Blocks, func(object *kube.Object) bool { return object.Reference() == cause.Object })
	n := w.nodes[keyOf(cause.Blocks[max(own, 0)])]
	for _, finalizer := range n.Finalizers {
		if !cause.concerns(finalizer) {
			continue
		}
		if finalizer.Manager != "" && !OnlyWaits(finalizer.Name) {
			cause.note(fmt.Sprintf("The field manager %s set %s.", quote(finalizer.Manager), finalizer.Name))
		}
		// The message of such a cause says as much.
		if cause.Handling != Abandoned {
			cause.note(sentence(finalizer.Controller))
		}
	}
	if gather := cause.Reason.definition().evidence; gather != nil {
		cause.note(gather(w, n, cause)...)
	}
	cause.note(w.heldBack(n.Object))
	cause.note(w.warningEvents(n.Object)...)
	if cause.Forcing == nil {
		cause.Forcing = w.forcing(cause)
	}
}

// abandoned reports whether an object has a finalizer that only a strip would remove.
func (w *walk) abandoned(object *kube.Object) bool {
	return object.Terminating() && slices.ContainsFunc(w.nodes[keyOf(object)].Finalizers, func(finalizer Finalizer) bool {
		attended := OnlyWaits(finalizer.Name) || finalizer.state.health == ready || finalizer.state.health == outOfSight
		finishable := finalizer.entry.Handler != "" || finalizer.NothingToClean != ""
		return !attended && !finalizer.Protected && !finalizer.inUse && !finishable
	})
}

// statusEvidence quotes what an object and its Pods say is wrong.
func (w *walk) statusEvidence(n *Node, _ *Cause) []string {
	var facts []string
	for _, annotation := range slices.Sorted(maps.Keys(n.Object.Annotations)) {
		if strings.Contains(annotation, ".delete.hook.machine.cluster.x-k8s.io") {
			facts = append(facts, fmt.Sprintf("Its deletion waits for the annotation %s to be removed.", annotation))
		}
	}
	if w.loadBody(n) {
		facts = append(facts, statusFacts(n.Object)...)
	}
	if n.Object.Namespace != "" {
		for _, dependent := range w.inventoryOf(n.Object.Namespace).OwnedBy(n.Object.UID) {
			if dependent.Kind.GroupKind() == pods && len(facts) < 3*fewFacts {
				facts = append(facts, w.podFailure(dependent))
			}
		}
	}
	return facts
}

func statusFacts(object *kube.Object) []string {
	var body struct {
		Status struct {
			Conditions     []condition `json:"conditions"`
			Phase          string      `json:"phase"`
			FailureMessage string      `json:"failureMessage"`
			ErrorMessage   string      `json:"errorMessage"`
			Reason         string      `json:"reason"`
			// Stage is terraform-operator's.
			Stage struct {
				PodType string `json:"podType"`
				State   string `json:"state"`
			} `json:"stage"`
		} `json:"status"`
	}
	// Kinds differ in these fields' types, and those that fit are still filled.
	_ = object.Decode(&body)
	status := body.Status
	var facts []string
	for _, c := range status.Conditions {
		if c.troubled() && len(facts) < fewFacts {
			facts = append(facts, c.String())
		}
	}
	stage := strings.TrimSpace(status.Stage.PodType + " " + status.Stage.State)
	state := appendNew(nil, status.Phase, stage, status.FailureMessage, status.ErrorMessage, status.Reason)
	if len(state) > 0 && !object.Kind.Is(kube.Namespaces) {
		facts = append(facts, "Status: "+quote(strings.Join(state, ": ")))
	}
	return facts
}

func (w *walk) podFailure(object *kube.Object) string {
	var pod corev1.Pod
	if full, err := w.withBody(object); err != nil || full.Decode(&pod) != nil {
		return ""
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if ended := container.State.Terminated; ended != nil && ended.ExitCode != 0 {
			return quote(fmt.Sprintf("%s exited with %d: %s", object, ended.ExitCode, cmp.Or(ended.Message, ended.Reason)))
		}
		if waiting := container.State.Waiting; waiting != nil {
			return quote(strings.Join(appendNew(nil, object.String()+" waits", waiting.Reason, waiting.Message), ": "))
		}
	}
	if pod.Spec.NodeName == "" {
		return object.String() + " is not scheduled."
	}
	return ""
}

// warningEvents quotes an object's latest few.
func (w *walk) warningEvents(object *kube.Object) []string {
	namespace := cmp.Or(object.Namespace, metav1.NamespaceDefault)
	texts, err := w.warned.Get(namespace, func() (map[types.UID][]string, error) {
		list := w.listKind(kube.Events.GroupKind(), namespace, true)
		var warnings []corev1.Event
		for _, item := range list.objects {
			var event corev1.Event
			if item.Decode(&event) == nil && event.Type == corev1.EventTypeWarning {
				warnings = append(warnings, event)
			}
		}
		slices.SortStableFunc(warnings, func(a, b corev1.Event) int { return lastSeen(b).Compare(lastSeen(a)) })
		texts := map[types.UID][]string{}
		for _, event := range warnings {
			if about := event.InvolvedObject.UID; len(texts[about]) < fewFacts {
				texts[about] = append(texts[about], eventText(event))
			}
		}
		return texts, list.err
	})
	w.couldNot("list", "events", err)
	return texts[object.UID]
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
