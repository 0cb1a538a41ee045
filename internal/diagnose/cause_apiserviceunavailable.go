package diagnose

import (
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/internal/kube"
)

// APIServiceUnavailable is an aggregated API that does not answer. It names the APIService.
const APIServiceUnavailable Reason = "APIServiceUnavailable"

func init() {
	register(definition{reason: APIServiceUnavailable, Traits: Traits{Repairable, Lasts}, ofObject: (*walk).checkAPIServices})
}

// checkAPIServices blames every aggregated API that does not answer, since a
// namespace is not finished until each has said that it holds nothing.
func (w *walk) checkAPIServices(n *Node) {
	if !w.awaitsEveryAPI(n) {
		return
	}
	all, err := w.apiServices()
	w.couldNot("list", kube.APIServices.String(), err)

	dead := w.silentAPIs(n.lists, all)
	for _, name := range slices.Sorted(maps.Keys(dead)) {
		api := all[name]
		unread := api == nil && err != nil
		if unread || api.aggregated() {
			n.Incomplete = true
			w.blame(n, w.deadAPIService(n, name, api)).note(dead[name])
		}
	}
}

// silentAPIs has the evidence against each APIService, by its name.
func (w *walk) silentAPIs(lists []*listing, all map[string]*apiService) map[string]string {
	dead := map[string]string{}
	for version, failure := range w.discovery.Failed {
		if !apierrors.IsForbidden(failure) {
			dead[version.Version+"."+version.Group] = "Discovery of " + version.String() + " fails."
		}
	}
	for _, list := range lists {
		silent := timedOut(list.err) || apierrors.IsServiceUnavailable(list.err) || apierrors.IsInternalError(list.err)
		if name := apiServiceName(list.kind.Kind); silent && all[name].aggregated() {
			dead[name] = fmt.Sprintf("A list of %s fails: %s.", list.kind, excuse(list.err))
		}
	}
	for name, api := range all {
		if trouble := w.wouldNotAnswer(api.Spec.Service); trouble != "" {
			dead[name] = trouble
		}
		for _, c := range api.Status.Conditions {
			if c.Type == "Available" && c.Status == "False" {
				dead[name] = c.String()
			}
		}
	}
	return dead
}

// deadAPIService offers a repair only on proof that the API's Service does not exist.
func (w *walk) deadAPIService(n *Node, name string, api *apiService) *Cause {
	object := named(kube.APIServices, "", name)
	cause := newCause(APIServiceUnavailable, object, namespaceFinalizer,
		"This aggregated API does not answer, and no namespace can be finished until it does.",
		advise("Get its server running. Do not delete the APIService of a server that is only down: that can set off garbage collection.",
			w.kubectlOn(object, "describe")))
	if api == nil {
		return cause
	}
	state := w.service(api.Spec.Service)
	cause.Object = api.object.Reference()
	cause.stopped = w.stoppedBehind(api.Spec.Service)
	cause.note(state.trouble)
	if state.gone {
		cause.Broken = api.object
		cause.Steps = w.repair(n, "Install its server again. Or, if that is gone for good, delete the APIService.")
	}
	return cause
}
