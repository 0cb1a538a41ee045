package diagnose

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
)

// workload is a Deployment, StatefulSet or DaemonSet.
type workload struct {
	*kube.Object
	signs    catalog.Workload
	selector *metav1.LabelSelector
	// replicas is nil for a DaemonSet.
	replicas *int
	ready    int
}

func (w *workload) scaledToZero() bool { return w.replicas != nil && *w.replicas == 0 }

func (w *workload) trouble() string {
	if w.scaledToZero() {
		return "is scaled to zero"
	}
	return "has no ready replica"
}

func (s *snapshot) allWorkloads(ctx context.Context) ([]*workload, error) {
	found := s.workloads.get(struct{}{}, func() (all result[[]*workload]) {
		for _, list := range inParallel([]string{"Deployment", "StatefulSet", "DaemonSet"}, func(kind string) *listing {
			return s.listKind(ctx, schema.GroupKind{Group: "apps", Kind: kind}, "", true)
		}) {
			all.err = cmp.Or(all.err, list.err)
			for _, object := range list.objects {
				w, err := newWorkload(object)
				all.value, all.err = append(all.value, w), cmp.Or(all.err, err)
			}
		}
		return all
	})
	return found.value, found.err
}

func newWorkload(object *kube.Object) (*workload, error) {
	var body struct {
		Spec struct {
			Replicas *int                   `json:"replicas"`
			Selector *metav1.LabelSelector  `json:"selector"`
			Template corev1.PodTemplateSpec `json:"template"`
		} `json:"spec"`
		Status struct {
			ReadyReplicas int `json:"readyReplicas"`
			NumberReady   int `json:"numberReady"`
		} `json:"status"`
	}
	err := object.Decode(&body)
	w := &workload{
		Object: object, selector: body.Spec.Selector, replicas: body.Spec.Replicas, ready: body.Status.ReadyReplicas + body.Status.NumberReady,
		signs: catalog.Workload{Namespace: object.Namespace, Name: object.Name, Labels: object.Labels, PodLabels: body.Spec.Template.Labels},
	}
	if w.scaledToZero() {
		// Its status may still count a Pod that is on its way out.
		w.ready = 0
	}
	for _, container := range body.Spec.Template.Spec.Containers {
		w.signs.Images = append(w.signs.Images, container.Image)
		w.signs.Containers = append(w.signs.Containers, container.Name)
	}
	return w, err
}
