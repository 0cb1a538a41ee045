package diagnose

import (
	"context"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
)

// Survey is one reading of a cluster, from which any number of deletions can be foreseen.
// What it fails to read goes into its warnings. It is not safe for concurrent use.
type Survey struct {
	Catalog *catalog.Catalog
	present *walk
}

// Survey reads each thing when it is first wanted.
func (d Diagnoser) Survey(ctx context.Context) (*Survey, error) {
	d.Client = &remembered{View: d.Client}
	w, err := d.newWalk(ctx)
	if err != nil {
		return nil, err
	}
	return &Survey{w.Catalog, w}, nil
}

// Diagnoser reads what the survey has read.
func (s *Survey) Diagnoser() Diagnoser { return s.present.Diagnoser }

// Warnings say what could not be read so far.
func (s *Survey) Warnings() []string { return s.present.lines() }

// Err is why the survey was cut short, if it was.
func (s *Survey) Err() error { return s.present.ctx.Err() }

// Inventory is the metadata of everything in a namespace, or in the cluster.
func (s *Survey) Inventory(namespace string) *kube.Inventory {
	all := s.present.inventoryOf(namespace)
	action := "list"
	if namespace == "" {
		action = "search the whole cluster for"
	}
	for _, list := range all.lists {
		s.present.couldNot(action, list.kind.String(), list.err)
	}
	s.present.undiscovered(s.present.discovery)
	return all.Inventory
}

// List is the metadata of a kind's objects in a namespace, or in all. With an error there may be more.
func (s *Survey) List(kind schema.GroupKind, namespace string) ([]*kube.Object, error) {
	list := s.present.listKind(kind, namespace, false)
	s.present.unlisted(list)
	return list.objects, list.err
}

// Instances is List for the kind that a CRD defines.
func (s *Survey) Instances(crd *kube.Object) ([]*kube.Object, error) {
	kind, served := s.present.discovery.FindResource(schema.ParseGroupResource(crd.Name))
	if !served {
		return nil, kube.ErrNotServed
	}
	return s.List(kind.GroupKind(), "")
}

// Find reads one object with its body. A Secret comes without.
func (s *Survey) Find(kind schema.GroupKind, namespace, name string) (*kube.Object, error) {
	object, err := s.present.find(kind, namespace, name)
	s.present.couldNot("read", "every "+kind.Kind, err)
	return object, err
}

// Whole is an object with its body, if that can be read. A Secret's has only its metadata.
func (s *Survey) Whole(object *kube.Object) *kube.Object {
	whole, err := s.present.forExpression(object)
	s.present.couldNot("read", object.Kind.String(), err)
	return whole
}

// Stakes is what a finalizer's cleanup would remove. The object needs its body.
func (s *Survey) Stakes(object *kube.Object, finalizer string) catalog.Stakes {
	namespace, _ := s.present.namespaceOf(object)
	return s.Catalog.Lookup(object.Kind, finalizer).Stakes(object, namespace)
}

// Users lists those for whose sake an object's finalizers would stay.
func (s *Survey) Users(object *kube.Object) (all []*kube.Object) {
	for _, finalizer := range object.Finalizers {
		uses := s.Catalog.UsesOf(object, finalizer)
		if len(uses) == 0 {
			continue
		}
		users, err := s.present.users.Users(s.present.ctx, s.Whole(object), uses)
		s.present.couldNot("find the users of", object.Kind.String(), err)
		all = append(all, users...)
	}
	return all
}

// Trouble quotes an object's latest warning Event, if that is recent.
func (s *Survey) Trouble(object *kube.Object) string {
	for _, event := range s.present.warningEvents(object) {
		if s.present.Now().Sub(lastSeen(event)) < workLasts && event.ReportingController != kube.Component {
			return eventText(event)
		}
	}
	return ""
}

// MeetsAdmission reports whether a webhook or a policy may stop a request to delete an object.
func (s *Survey) MeetsAdmission(object *kube.Object) bool {
	chain := s.present.chainOf(kube.Write{Object: object, Operation: admissionv1.Delete})
	return len(chain.hooks)+len(chain.doubtful) > 0 || chain.denial != ""
}

// PodsGoFirst reports whether a namespace deletes nothing else until its Pods have gone.
func (s *Survey) PodsGoFirst() bool { return s.present.podsGoFirst() }

// Custom reports whether a CRD or an aggregated API adds a kind to the cluster.
func Custom(kind kube.Kind) bool { return !builtIn(kind) }
