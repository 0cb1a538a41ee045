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
}

func (c condition) String() string {
	return quote(strings.Join(appendNew(nil, "Condition "+c.Type+"="+c.Status, c.Reason, c.Message), ": "))
}

// troubled guesses a condition's polarity from its name.
func (c condition) troubled() bool {
	negative := slices.ContainsFunc([]string{"Fail", "Error", "Remaining", "Degraded", "Stalled", "Deleting", "Terminating", "Paused", "Blocked"},
		func(word string) bool { return strings.Contains(c.Type, word) })
	return negative == (c.Status == "True")
}

// complete gives a cause what can only be said once all that it blocks is known.
func (w *walk) complete(cause *Cause) {
	if cause.Steps.has("--repair") && slices.ContainsFunc(cause.Blocks, w.abandoned) {
		cause.Steps.Advice += " No controller is in sight to finish after that, so it may also take --strip."
	}
	w.warnOfCleanup(cause)
	cause.Remedy = cause.Steps.String()
	if w.depth == causesOnly {
		return
	}
	cause.Wholesale = w.wholesale(cause.Steps)
	own := slices.IndexFunc(cause.Blocks, func(object *kube.Object) bool { return object.Reference() == cause.Object })
	n := w.nodes[keyOf(cause.Blocks[max(own, 0)])]
	for _, finalizer := range n.Finalizers {
		if cause.Finalizer == "" || cause.Finalizer == finalizer.Name {
			if finalizer.Manager != "" && !slices.Contains(followed, finalizer.Name) {
				cause.note(fmt.Sprintf("The field manager %s set %s.", quote(finalizer.Manager), finalizer.Name))
			}
			if cause.Reason != ControllerMissing && cause.Reason != ControllerUnavailable {
				cause.note(sentence(finalizer.Controller))
			}
		}
	}
	switch cause.Reason {
	case ControllerUnavailable:
		cause.note(w.workloadEvidence(cause)...)
	case FinalizerPending, ControllerMissing, ReferenceMissing:
		cause.note(w.statusOf(n)...)
	}
	cause.note(w.heldBack(n.Object))
	cause.note(w.warningEvents(n.Object)...)
	if cause.Forcing == nil {
		cause.Forcing = w.forcing(cause)
	}
}

// abandoned reports whether an object has a finalizer that only a strip would remove.
func (w *walk) abandoned(object *kube.Object) bool {
	return slices.ContainsFunc(w.nodes[keyOf(object)].Finalizers, func(finalizer Finalizer) bool {
		return finalizer.unattended && !finalizer.Protected && !finalizer.inUse && w.entryOf(finalizer.Name).Handler == ""
	})
}

// statusOf quotes what an object and its Pods say is wrong.
func (w *walk) statusOf(n *Node) []string {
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
		for _, dependent := range w.inventoryOf(w.ctx, n.Object.Namespace).OwnedBy(n.Object.UID) {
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
	if state := appendNew(nil, status.Phase, strings.TrimSpace(status.Stage.PodType+" "+status.Stage.State), status.FailureMessage, status.ErrorMessage); len(state) > 0 && !object.Kind.Is(kube.Namespaces) {
		facts = append(facts, "Status: "+quote(strings.Join(state, ": ")))
	}
	return facts
}

func (w *walk) podFailure(object *kube.Object) string {
	var pod corev1.Pod
	if full, err := w.withBody(w.ctx, object); err != nil || full.Decode(&pod) != nil {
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

func (w *walk) workloadEvidence(cause *Cause) []string {
	all, _ := w.allWorkloads(w.ctx)
	down := all[slices.IndexFunc(all, func(candidate *workload) bool { return candidate.Reference() == cause.Object })]
	facts := statusFacts(down.Object)
	for _, pod := range w.listKind(w.ctx, pods, down.Namespace, false).objects {
		if selectorMatches(down.selector, pod.Labels) == yes {
			return append(facts, w.podFailure(pod))
		}
	}
	return facts
}

// warningEvents quotes an object's latest few.
func (w *walk) warningEvents(object *kube.Object) []string {
	namespace := cmp.Or(object.Namespace, metav1.NamespaceDefault)
	found := w.warned.get(namespace, func() result[map[types.UID][]string] {
		list := w.listKind(w.ctx, kube.Events.GroupKind(), namespace, true)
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
		return resultOf(texts, list.err)
	})
	w.couldNot("list", "events", found.err)
	return found.value[object.UID]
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
