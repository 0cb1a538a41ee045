package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastrites/lastrites/internal/kube"
)

// fewFacts bounds each sort of evidence.
const fewFacts = 3

type condition struct {
	Type       string `json:"type"`
	Status     string `json:"status"`
	Reason     string `json:"reason"`
	Message    string `json:"message"`
	Changed    string `json:"lastTransitionTime"`
	Generation int64  `json:"observedGeneration"`
}

func conditionsOf(object *kube.Object) []condition {
	var body struct {
		Status struct {
			Conditions []condition `json:"conditions"`
		} `json:"status"`
	}
	// Kinds differ in these fields' types, and those that fit are still filled.
	_ = object.Decode(&body)
	return body.Status.Conditions
}

func (c condition) String() string {
	head := strings.TrimSuffix("Condition "+c.Type+"="+c.Status, "=")
	return quote(strings.Join(appendNew(nil, head, c.Reason, c.Message), ": "))
}

// troubled guesses a condition's polarity from its name. One with no status is true by being there.
func (c condition) troubled() bool {
	troubles := []string{"Fail", "Error", "Warning", "Remaining", "Degraded", "Stalled", "Deleting", "Terminating", "Paused", "Blocked"}
	negative := slices.ContainsFunc(troubles, func(word string) bool { return strings.Contains(c.Type, word) })
	return negative == (c.Status == "True" || c.Status == "")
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
	for _, event := range w.warningEvents(n.Object) {
		cause.note(eventText(event))
	}
	cause.Evidence = slices.DeleteFunc(cause.Evidence, func(fact string) bool { return strings.Contains(cause.Message, fact) })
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
		facts = append(facts, w.statusFacts(n.Object)...)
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

func (w *walk) statusFacts(object *kube.Object) []string {
	var facts []string
	for _, c := range conditionsOf(object) {
		if c.troubled() && len(facts) < fewFacts {
			facts = append(facts, c.String())
		}
	}
	for _, said := range w.errorFields(object) {
		facts = append(facts, said.text)
	}
	var body struct {
		Status struct {
			Phase string `json:"phase"`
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
	state := appendNew(nil, status.Phase, strings.TrimSpace(status.Stage.PodType+" "+status.Stage.State))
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
