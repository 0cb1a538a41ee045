package diagnose

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// stoppedBehind is the workload that would answer for a Service, if all that could are down.
func (w *walk) stoppedBehind(reference *admissionv1.ServiceReference) *workload {
	if state := w.service(reference); state.gone || state.trouble == "" {
		return nil
	}
	_, err := w.workloads()
	behind := w.workloadsBehind(reference)
	if err != nil || len(behind) != 1 || behind[0].ready || w.closed(reference.Namespace) {
		return nil
	}
	return behind[0]
}

// workloadsBehind lists those whose Pods a Service selects.
func (w *walk) workloadsBehind(reference *admissionv1.ServiceReference) []*workload {
	return w.servers.Value(types.NamespacedName{Namespace: reference.Namespace, Name: reference.Name}, func() []*workload {
		var service corev1.Service
		object, err := w.find(services, reference.Namespace, reference.Name)
		if err != nil || object.Decode(&service) != nil || len(service.Spec.Selector) == 0 {
			return nil
		}
		all, _ := w.workloads()
		selector := labels.SelectorFromSet(service.Spec.Selector)
		return slices.DeleteFunc(slices.Clone(all), func(candidate *workload) bool {
			return candidate.Namespace != service.Namespace || !selector.Matches(labels.Set(candidate.signs.PodLabels))
		})
	})
}

// blameStoppedServers makes a stopped workload the cause, where it is behind several: its
// webhooks, its API and its finalizers. Those become symptoms, which a plan still has to clear.
func (w *walk) blameStoppedServers(leavesFirst [][]*Node) {
	behind := map[*workload][]*Cause{}
	for _, cause := range w.graph.Causes {
		if cause.stopped != nil && cause.Reason != ControllerUnavailable {
			behind[cause.stopped] = append(behind[cause.stopped], cause)
		}
	}
	controls := map[*workload]bool{}
	for _, n := range w.graph.order {
		for _, finalizer := range n.Finalizers {
			controls[finalizer.state.workload] = true
		}
	}
	isSymptom := func(cause *Cause) bool {
		symptoms := behind[cause.stopped]
		return slices.Contains(symptoms, cause) && (len(symptoms) > 1 || controls[cause.stopped])
	}
	if !slices.ContainsFunc(w.graph.Causes, isSymptom) {
		return
	}

	w.graph.Causes = slices.DeleteFunc(w.graph.Causes, isSymptom)
	for _, members := range leavesFirst {
		for _, n := range members {
			n.symptoms = n.Causes
			n.Causes = slices.DeleteFunc(slices.Clone(n.Causes), isSymptom)
			n.RootCauses = nil
			for _, cause := range n.symptoms {
				if isSymptom(cause) {
					w.blameServer(n, cause)
				}
			}
		}
		causes := causesUnder(members...)
		for _, n := range members {
			n.RootCauses = causes
		}
	}
}

func (w *walk) blameServer(n *Node, symptom *Cause) {
	down := symptom.stopped
	advice, command := w.start(down)
	remedy := advise(advice, command)
	if symptom.Broken != nil {
		remedy = advise(advice+" Or have lastrites get past what it serves.", command).or(w.repair(n, "").Commands[0])
	}
	cause := w.blame(n, newCause(ControllerUnavailable, down.Object, symptom.Finalizer, "", remedy))
	cause.Message = fmt.Sprintf("%s %s, and what it serves is down with it.", down, down.trouble())
	cause.Steps = remedy
	cause.stopped = down
	cause.note(fmt.Sprintf("%s: %s", symptom.Object, symptom.Message))
}
