package diagnose

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/lastrites/lastrites/internal/batch"
	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
)

// workloadsPerPage bounds how many bodies are in memory at once.
const workloadsPerPage = 100

// workload is what is kept of a Deployment, StatefulSet or DaemonSet. A cluster
// has thousands, so its Object has no body and little metadata.
type workload struct {
	*kube.Object
	signs               catalog.Workload
	selector            *metav1.LabelSelector
	replicas            int
	scaledToZero, ready bool
	account             string
	settings            settings
}

func (w *workload) trouble() string {
	if w.scaledToZero {
		return "is scaled to zero"
	}
	return "has no ready replica"
}

// Shared returns a Diagnoser whose concurrent calls share one reading of the
// cluster's workloads. None is given a reading that began before it asked.
func (d Diagnoser) Shared() Diagnoser {
	d.sharedWorkloads = batch.New(batch.Pace{}, func(_ struct{}, waiting []*snapshot) ([]*workload, error) {
		return waiting[0].listWorkloads(context.WithoutCancel(waiting[0].ctx))
	})
	return d
}

func (s *snapshot) readWorkloads() ([]*workload, error) {
	if s.sharedWorkloads == nil {
		return s.listWorkloads(s.ctx)
	}
	return s.sharedWorkloads.Do(s.ctx, struct{}{}, s)
}

// listWorkloads gives only some of them with an error.
func (s *snapshot) listWorkloads(ctx context.Context) (all []*workload, failure error) {
	for _, name := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		kind, err := s.kind(schema.GroupKind{Group: "apps", Kind: name})
		if err == nil {
			err = s.Client.Each(ctx, kind.Kind, kube.Query{PageSize: workloadsPerPage, PageTimeout: s.Timeout}, func(object *kube.Object) {
				found, err := newWorkload(object)
				all = append(all, found)
				failure = cmp.Or(failure, err)
			})
		}
		if timedOut(err) {
			return all, err
		}
		if !kube.Absent(err) {
			failure = cmp.Or(failure, err)
		}
	}
	return all, failure
}

func newWorkload(object *kube.Object) (*workload, error) {
	var body struct {
		Spec struct {
			Replicas *int                  `json:"replicas"`
			Selector *metav1.LabelSelector `json:"selector"`
			Template struct {
				Metadata metav1.ObjectMeta `json:"metadata"`
				Spec     struct {
					Account    string      `json:"serviceAccountName"`
					Containers []container `json:"containers"`
				} `json:"spec"`
			} `json:"template"`
		} `json:"spec"`
		Status struct {
			ReadyReplicas int `json:"readyReplicas"`
			NumberReady   int `json:"numberReady"`
		} `json:"status"`
	}
	err := object.Decode(&body)
	kept := &kube.Object{Kind: object.Kind, ObjectMeta: object.ObjectMeta}
	kept.Annotations = nil
	kept.ManagedFields = nil
	template := body.Spec.Template
	w := &workload{
		Object:       kept,
		signs:        catalog.Workload{Namespace: kept.Namespace, Name: kept.Name, Labels: kept.Labels, PodLabels: template.Metadata.Labels},
		selector:     body.Spec.Selector,
		replicas:     ptr.Deref(body.Spec.Replicas, 0),
		scaledToZero: body.Spec.Replicas != nil && *body.Spec.Replicas == 0,
		account:      cmp.Or(template.Spec.Account, "default"),
		settings:     settingsOf(template.Spec.Containers, kept.Namespace),
	}
	// The status of one that is scaled to zero may still count a Pod on its way out.
	w.ready = !w.scaledToZero && body.Status.ReadyReplicas+body.Status.NumberReady > 0
	for _, container := range template.Spec.Containers {
		w.signs.Images = append(w.signs.Images, container.Image)
		w.signs.Containers = append(w.signs.Containers, container.Name)
	}
	return w, err
}
