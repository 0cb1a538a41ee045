package diagnose

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
)

type health int

const (
	unknown health = iota
	ready
	unavailable
	missing
	// outOfSight is part of the control plane.
	outOfSight
)

type controllerState struct {
	health health
	// controller is the catalog's, or the zero value for a finalizer that it lacks.
	controller catalog.Controller
	// workload is the one to name. If the controller is missing, it runs and serves others.
	workload *workload
	// running are all that are ready.
	running []*workload
	summary string
}

func (s controllerState) down() bool { return s.health == missing || s.health == unavailable }

type controllerKey struct {
	finalizer, manager, driver string
	kind                       kube.Kind
}

// candidates are the workloads that look like a finalizer's controller.
type candidates struct {
	finalizer  string
	controller catalog.Controller
	workloads  []*workload
	// partial means that there may be more, which could not be listed.
	partial bool
}

func (w *walk) candidatesFor(object *kube.Object, finalizer Finalizer) candidates {
	key := controllerKey{finalizer.Name, finalizer.Manager, object.Annotations["pv.kubernetes.io/provisioned-by"], object.Kind}
	if driver, attaches := strings.CutPrefix(finalizer.Name, "external-attacher/"); attaches {
		key.driver = driver
	}
	found, err := w.controllers.Get(key, func() (candidates, error) { return w.findCandidates(key) })
	w.couldNot("look for controllers among", "the cluster's workloads", err)
	return found
}

func (w *walk) findCandidates(key controllerKey) (candidates, error) {
	workloads, err := w.workloads()
	found := candidates{finalizer: key.finalizer, partial: err != nil}
	known := w.Catalog.Lookup(key.kind, key.finalizer).ControllersOf(key.kind.Group)
	if len(known) > 0 {
		found.controller = known[0]
	}
	if found.controller.PerGroup {
		found.workloads = w.installedWith(key.kind, workloads)
	}
	if len(found.workloads) == 0 {
		found.workloads = recognised(known, workloads, key)
	}
	if len(found.workloads) == 0 {
		found.workloads = tracedTo(key.manager, workloads)
	}
	if found.state().health == outOfSight {
		return found, nil
	}
	return found, err
}

// controllerOf passes over a workload whose settings keep it from the object.
func (w *walk) controllerOf(object *kube.Object, finalizer Finalizer) controllerState {
	all := w.candidatesFor(object, finalizer)
	serving := all
	serving.workloads = slices.DeleteFunc(slices.Clone(all.workloads), func(candidate *workload) bool {
		return candidate.excludes(object, all.controller) != ""
	})
	if len(serving.workloads) > 0 || len(all.workloads) == 0 || all.partial {
		return serving.state()
	}
	other := all.state().workload
	return controllerState{
		health: missing, controller: all.controller, workload: other,
		summary: fmt.Sprintf("%s does not serve it, since it has %s", other, other.excludes(object, all.controller)),
	}
}

func (c candidates) state() controllerState {
	name := c.controller.Name
	state := controllerState{controller: c.controller}
	state.running = slices.DeleteFunc(slices.Clone(c.workloads), func(w *workload) bool { return !w.ready })
	switch {
	case len(state.running) > 0:
		state.health = ready
		state.workload = state.running[0]
		state.summary = fmt.Sprintf("its controller, %s, is running", state.workload)
	case c.controller.Runs == catalog.ControlPlane && len(c.workloads) == 0:
		state.health = outOfSight
		state.summary = name + " removes " + c.finalizer + ", and runs out of sight"
	case c.partial:
		// A replica that is ready may be among what could not be listed.
		state.summary = "workloads could not be listed, so the state of " + cmp.Or(name, "its controller") + " is unknown"
	case len(c.workloads) > 0:
		state.health = unavailable
		state.workload = c.workloads[0]
		state.summary = fmt.Sprintf("its controller, %s, %s", state.workload, state.workload.trouble())
	case name != "":
		state.health = missing
		state.summary = name + " is not in this cluster"
	default:
		state.summary = "the catalog does not know " + c.finalizer + ", and no workload is named after what set it"
	}
	return state
}

// recognised prefers, where there is a controller for each driver, the
// workloads whose names have most in common with this one's.
func recognised(known []catalog.Controller, workloads []*workload, key controllerKey) []*workload {
	var found []*workload
	best := 0
	for _, controller := range known {
		for _, w := range workloads {
			if !controller.Recognises(w.signs) || (controller.PerGroup && !catalog.Provides(w.Name, key.kind.Group)) {
				continue
			}
			score := sharedWords(key.driver, w.Namespace+" "+w.Name)
			if score < best {
				continue
			}
			if score > best {
				best = score
				found = nil
			}
			found = append(found, w)
		}
	}
	return found
}

// installedWith finds the workloads that a package installed along with a kind.
// It controls them, and controls the CRD itself or through one other object.
func (w *walk) installedWith(kind kube.Kind, workloads []*workload) []*workload {
	defined := w.crdOf(kind)
	if defined == nil {
		return nil
	}
	owner := metav1.GetControllerOf(defined.object)
	if owner == nil {
		return nil
	}
	if found := controlledBy(owner, workloads); len(found) > 0 {
		return found
	}
	between, err := w.find(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind(), "", owner.Name)
	w.couldNot("read", owner.Kind+" "+owner.Name, err)
	if err != nil {
		return nil
	}
	return controlledBy(metav1.GetControllerOf(between), workloads)
}

func controlledBy(owner *metav1.OwnerReference, workloads []*workload) []*workload {
	return slices.DeleteFunc(slices.Clone(workloads), func(w *workload) bool {
		controller := metav1.GetControllerOf(w.Object)
		return owner == nil || controller == nil || controller.UID != owner.UID
	})
}

var commonWords = []string{"io", "com", "k8s", "csi", "storage"}

func sharedWords(hint, name string) int {
	words := func(text string) []string {
		return strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	}
	have := words(name)
	return len(slices.DeleteFunc(words(hint), func(word string) bool {
		return slices.Contains(commonWords, word) || !slices.Contains(have, word)
	}))
}

var (
	// vagueManagers are names that many programs share.
	vagueManagers = []string{"", "manager", "controller", "controller-manager", "operator", "main", "app", "server", "unknown"}
	// deliveryTools write other people's manifests, finalizers included, and never remove those.
	deliveryTools = []string{"kubectl", "helm", "kustomize-controller", "argocd", "terraform-provider", "velero"}
)

// tracedTo finds the workloads named after a field manager, by the closest sign that any has.
func tracedTo(manager string, workloads []*workload) []*workload {
	manager = strings.ToLower(manager)
	delivers := slices.ContainsFunc(deliveryTools, func(tool string) bool { return strings.HasPrefix(manager, tool) })
	// A manager's name is anybody's text, and must not act as a pattern.
	if delivers || slices.Contains(vagueManagers, manager) || strings.ContainsAny(manager, `*?[\`) {
		return nil
	}
	for _, signs := range []catalog.Controller{
		{Workloads: []string{manager}},
		{Workloads: []string{manager + "-controller-manager", manager + "-controller", manager + "-manager", manager + "-operator"}},
		{Images: []string{manager}, Containers: []string{manager}},
		{Workloads: []string{"*-" + manager}},
	} {
		found := slices.DeleteFunc(slices.Clone(workloads), func(w *workload) bool { return !signs.Recognises(w.signs) })
		if len(found) > 0 {
			return found
		}
	}
	return nil
}

// managerOf is the field manager that set a finalizer.
func managerOf(object *kube.Object, finalizer string) string {
	field := []byte(strconv.Quote("v:" + strconv.Quote(finalizer)))
	for _, entry := range object.ManagedFields {
		if entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), field) {
			return entry.Manager
		}
	}
	return ""
}

// sentence finishes a controller's summary. A name keeps its case.
func sentence(clause string) string {
	if clause == "" {
		return ""
	}
	for _, word := range []string{"the ", "its ", "workloads "} {
		if strings.HasPrefix(clause, word) {
			clause = strings.ToUpper(clause[:1]) + clause[1:]
		}
	}
	return clause + "."
}
