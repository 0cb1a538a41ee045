package remove

import (
	"context"
	"encoding/json"
	"fmt"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

var podKind = kube.Kind{Version: "v1", Kind: "Pod", Resource: "pods", Namespaced: true}

func (o *relatedObjects) PodsOn(ctx context.Context, node string) (bodies []json.RawMessage, err error) {
	query := kube.Query{Fields: fields.OneTermEqualSelector("spec.nodeName", node).String()}
	err = o.Client.Each(ctx, podKind, query, func(pod *kube.Object) { bodies = append(bodies, pod.Body) })
	return bodies, err
}

func (readOnly) Evict(context.Context, json.RawMessage) error { return errReadOnly }

func (o *relatedObjects) Evict(ctx context.Context, body json.RawMessage) error {
	seen, err := kube.NewObject(podKind, body)
	if err != nil {
		return err
	}
	// The handler's copy may predate a hold.
	pod, err := o.undeleted(ctx, seen)
	if pod == nil {
		return err
	}
	// A drain asks again every few seconds, and a budget may refuse for days. That is no act for the ledger.
	err = o.sendEviction(ctx, pod, metav1.DryRunAll)
	if err == nil {
		err = o.change(ctx, ledger.Evict, pod, nil, func(ctx context.Context) error { return o.sendEviction(ctx, pod) })
	}
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case apierrors.IsTooManyRequests(err), apierrors.IsConflict(err):
		return fmt.Errorf("%w: %w", related.ErrNotNow, err)
	}
	return err
}

// sendEviction fails if the Pod has changed since it was read.
func (o *relatedObjects) sendEviction(ctx context.Context, pod *kube.Object, dryRun ...string) error {
	eviction, err := json.Marshal(policyv1.Eviction{
		TypeMeta:   metav1.TypeMeta{APIVersion: policyv1.SchemeGroupVersion.String(), Kind: "Eviction"},
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{
			DryRun: dryRun, Preconditions: &metav1.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion},
		},
	})
	if err != nil {
		return err
	}
	// client-go would sit out a budget's 429.
	request := podKind.Request(o.Client.REST.Post(), pod.Namespace).Name(pod.Name).SubResource("eviction").MaxRetries(0)
	_, err = kube.Do(ctx, request.SetHeader("Content-Type", "application/json").Body(eviction))
	return err
}
