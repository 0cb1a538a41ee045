package diagnose

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
)

// Support is an object that another's deletion relies on.
type Support struct {
	Object *kube.Object
	// Loss is the root cause that there may be without it.
	Loss Reason
}

// Supports lists what an object's deletion relies on today: its controllers and
// their rights, what its cleanups read, and the webhooks in its way.
func (s *Survey) Supports(object *kube.Object) []Support {
	search := supportSearch{needCheck: needCheck{walk: s.present}}
	search.webhooks(kube.Write{Object: object, Operation: admissionv1.Delete})
	if len(object.Finalizers) == 0 {
		return search.found
	}
	object = s.Whole(object)
	search.webhooks(kube.Write{Object: object, Operation: admissionv1.Update, Unfinalizes: true})
	if defined := search.crdOf(object.Kind); defined.converts() {
		search.server(ConversionWebhookUnavailable, defined.Spec.Conversion.Webhook.ClientConfig.Service)
	}
	for _, name := range object.Finalizers {
		if OnlyWaits(name) {
			continue
		}
		search.controllers(object, name)
		if object.Body != nil && s.Stakes(object, name).NothingToClean == "" {
			search.inputs(object, s.Catalog.Lookup(object.Kind, name))
		}
	}
	return search.found
}

type supportSearch struct {
	needCheck
	found []Support
}

func (s *supportSearch) add(loss Reason, object *kube.Object) {
	s.found = appendNew(s.found, Support{object, loss})
}

// addNamed returns the object, or nil if it cannot be found.
func (s *supportSearch) addNamed(loss Reason, needed catalog.Needed) *kube.Object {
	object, err := s.find(needed.Kind, needed.Namespace, needed.Name)
	s.couldNot("read", "every "+needed.Kind.Kind, err)
	if err != nil {
		return nil
	}
	s.add(loss, object)
	return object
}

func (s *supportSearch) controllers(object *kube.Object, finalizer string) {
	for _, controller := range s.controllerOf(object, Finalizer{Name: finalizer, Manager: managerOf(object, finalizer)}).running {
		s.add(ControllerMissing, controller.Object)
		s.account(kube.Account{Namespace: controller.Namespace, Name: controller.account}, object, "update", "patch")
	}
}

// account adds a service account, and what lets it act on an object.
func (s *supportSearch) account(account kube.Account, object *kube.Object, verbs ...string) {
	s.addNamed(ControllerForbidden, catalog.Needed{Kind: serviceAccounts, Namespace: account.Namespace, Name: account.Name})
	for _, verb := range verbs {
		access := kube.Access{Verb: verb, Group: object.Kind.Group, Resource: object.Kind.Resource, Namespace: object.Namespace}
		for _, g := range s.grants.Value(right{account, verb, access.Group, access.Resource, "", access.Namespace, ""}, func() []grant {
			grants, _ := s.grantsOf(account, access)
			return grants
		}) {
			s.add(ControllerForbidden, g.binding)
			s.add(ControllerForbidden, g.role)
		}
	}
}

func (s *supportSearch) inputs(object *kube.Object, entry *catalog.Entry) {
	s.needed(object, entry.Needs)
	if entry.InheritsCredentials {
		for _, infrastructure := range s.infrastructureOf(object) {
			s.needed(infrastructure, entry.Credentials())
		}
	}
	if !builtIn(object.Kind) {
		for _, reference := range s.referencesOf(object) {
			s.addNamed(ReferenceMissing, reference)
		}
	}
	if entry.Manages == nil {
		return
	}
	account := entry.Manages.AccountOf(object)
	if account.Name == "" {
		return
	}
	members, _ := entry.Manages.Of(object)
	for _, member := range members {
		s.account(account, named(s.served[member.Kind].Kind, member.Namespace, member.Name), "delete")
	}
}

func (s *supportSearch) needed(holder *kube.Object, needs []catalog.Need) {
	for _, need := range needs {
		// A holder with no body names nothing.
		all, _ := need.Of(holder)
		for _, needed := range all {
			if need.Family {
				needed.Kind = s.nearest(needed.Kind)
			}
			if found := s.addNamed(ReferenceMissing, needed); found != nil {
				s.needed(found, need.Needs)
			}
		}
	}
}

func (s *supportSearch) webhooks(write kube.Write) {
	for _, hook := range slices.DeleteFunc(s.chainOf(write).hooks, (*webhook).failsOpen) {
		s.server(AdmissionWebhookUnavailable, hook.ClientConfig.Service)
	}
}

func (s *supportSearch) server(loss Reason, service *admissionv1.ServiceReference) {
	if service == nil {
		return
	}
	s.addNamed(loss, catalog.Needed{Kind: services, Namespace: service.Namespace, Name: service.Name})
	for _, server := range s.workloadsBehind(service) {
		s.add(loss, server.Object)
	}
}
