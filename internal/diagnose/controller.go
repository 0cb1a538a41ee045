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
	workload   *workload
	summary    string
	err        error
}

type controllerKey struct {
	finalizer, manager, driver string
	kind                       kube.Kind
}

func (w *walk) controllerOf(object *kube.Object, finalizer Finalizer) controllerState {
	key := controllerKey{finalizer.Name, finalizer.Manager, object.Annotations["pv.kubernetes.io/provisioned-by"], object.Kind}
	if driver, attaches := strings.CutPrefix(finalizer.Name, "external-attacher/"); attaches {
		key.driver = driver
	}
	state := w.controllers.get(key, func() controllerState { return w.findController(key) })
	w.couldNot("look for controllers among", "the cluster's workloads", state.err)
	return state
}

func (w *walk) findController(key controllerKey) controllerState {
	known := w.entryOf(key.finalizer).ControllersOf(key.kind.Group)
	workloads, err := w.allWorkloads(w.ctx)
	state := controllerState{err: err}
	if len(known) > 0 {
		state.controller = known[0]
	}
	name := state.controller.Name

	var found []*workload
	if state.controller.PerGroup {
		found = w.installedWith(key.kind, workloads)
	}
	if len(found) == 0 {
		found = recognised(known, workloads, key)
	}
	if len(found) == 0 {
		found = tracedTo(key.manager, workloads)
	}
	if i := slices.IndexFunc(found, func(w *workload) bool { return w.ready > 0 }); i >= 0 {
		state.health, state.workload = ready, found[i]
		state.summary = fmt.Sprintf("its controller, %s, is running", found[i])
		return state
	}
	switch {
	case state.controller.Runs == catalog.ControlPlane && len(found) == 0:
		state.health, state.summary, state.err = outOfSight, name+" removes "+key.finalizer+", and runs out of sight", nil
	case err != nil:
		// A replica that is ready may be among what could not be listed.
		state.summary = "workloads could not be listed, so the state of " + cmp.Or(name, "its controller") + " is unknown"
	case len(found) > 0:
		state.health, state.workload = unavailable, found[0]
		state.summary = fmt.Sprintf("its controller, %s, %s", found[0], found[0].trouble())
	case name != "":
		state.health, state.summary = missing, name+" is not in this cluster"
	default:
		state.summary = "the catalog does not know " + key.finalizer + ", and no workload is named after what set it"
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
				best, found = score, nil
			}
			found = append(found, w)
		}
	}
	return found
}

// installedWith finds the workloads that a package installed along with a kind.
// It controls them, and controls the CRD itself or through one other object.
func (w *walk) installedWith(kind kube.Kind, workloads []*workload) []*workload {
	crd := w.definitionOf(kind)
	if crd == nil {
		return nil
	}
	owner := metav1.GetControllerOf(crd.object)
	if owner == nil {
		return nil
	}
	if found := controlledBy(owner, workloads); len(found) > 0 {
		return found
	}
	between, err := w.find(w.ctx, schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind(), "", owner.Name)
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
	if slices.Contains(vagueManagers, manager) || slices.ContainsFunc(deliveryTools, func(tool string) bool { return strings.HasPrefix(manager, tool) }) {
		return nil
	}
	for _, signs := range []catalog.Controller{
		{Workloads: []string{manager}},
		{Workloads: []string{manager + "-controller-manager", manager + "-controller", manager + "-manager", manager + "-operator"}},
		{Images: []string{manager}, Containers: []string{manager}},
		{Workloads: []string{"*-" + manager}},
	} {
		// A manager's name is anybody's text, and must not act as a pattern.
		if strings.ContainsAny(manager, `*?[\`) {
			break
		}
		if found := slices.DeleteFunc(slices.Clone(workloads), func(w *workload) bool { return !signs.Recognises(w.signs) }); len(found) > 0 {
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

func (w *walk) blameController(n *Node, finalizer Finalizer, state controllerState) {
	if state.health == unavailable {
		down := state.workload
		remedy := w.finish(n, finalizer, "Get the controller running, and it finishes the deletion.", w.kubectl(down.Namespace, "describe", target(down.Object)))
		if down.scaledToZero() && !down.Terminating() {
			remedy = w.finish(n, finalizer, "Unless it was stopped on purpose, start the controller.", w.kubectl(down.Namespace, "scale", target(down.Object), "--replicas=1"))
		}
		w.blame(n, newCause(ControllerUnavailable, down.Reference(), finalizer.Name,
			fmt.Sprintf("%s %s, so nothing removes its finalizers.", down, down.trouble()), remedy))
		return
	}

	// Where the same controller is missing further down, this object only waits.
	alike := "without " + state.controller.Name
	if slices.Contains(n.waiting, finalizer.Name) && slices.ContainsFunc(causesUnder(n), func(below *Cause) bool {
		return strings.HasPrefix(below.alike, string(ControllerMissing)+" "+alike+" ")
	}) {
		return
	}
	cause := newCause(ControllerMissing, n.Object.Reference(), finalizer.Name,
		fmt.Sprintf("Only %s removes %s, and it is not in this cluster.", state.controller.Name, finalizer.Name),
		w.finish(n, finalizer, "Install "+state.controller.Name+" again, and it finishes the deletion."))
	cause.alike = alike
	cause.note("No Deployment, StatefulSet or DaemonSet looks like it.")
	if state.controller.Runs == catalog.Anywhere {
		cause.note("It can also be hosted outside the cluster, where it cannot be seen from here.")
	}
	w.blame(n, cause)
}
