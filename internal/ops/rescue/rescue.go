// Package rescue undoes a deletion that a finalizer is still holding. Kubernetes
// cannot do that, so the object is let go without its cleanup, and created again.
//
// A rescue keeps no record of its progress. The ledger has what things were like
// before, and each step looks at the cluster to see whether it is still due. So
// a rescue that was interrupted anywhere is finished by running it again.
package rescue

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/task"
)

const (
	atOnce    = 16
	pollEvery = 200 * time.Millisecond
)

// despiteWrites bounds one change's race with a controller that keeps writing.
var despiteWrites = wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 0.5}

// Rescuer plans rescues and carries them out. Every field is required.
type Rescuer struct {
	remove.Editor
	Tasks     *task.Store
	Diagnoser diagnose.Diagnoser
	Progress  func(message string)

	// dryRun has the API server judge each write, and store nothing.
	dryRun bool
}

// patch is a merge patch. What is unset stays as it is.
type patch struct {
	Metadata struct {
		kube.MetadataPatch
		ManagedFields []metav1.ManagedFieldsEntry `json:"managedFields,omitempty"`
	} `json:"metadata"`
	Spec *volumeSpec `json:"spec,omitempty"`
	// Status is sent to its subresource.
	Status json.RawMessage `json:"status,omitempty"`
}

func metadataPatch(metadata kube.MetadataPatch) *patch {
	p := &patch{}
	p.Metadata.MetadataPatch = metadata
	return p
}

// edit reads an object, and patches that very version unless change gives nil.
// It returns the object as it then is. [kube.Absent] covers one that was replaced.
func (r Rescuer) edit(ctx context.Context, object *kube.Object, change func(*kube.Object) (*patch, error)) (*kube.Object, error) {
	var current *kube.Object
	// Only a read proves that an object has gone.
	again := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }
	err := retry.OnError(despiteWrites, again, func() (err error) {
		current, err = r.reread(ctx, object)
		if err != nil {
			return err
		}
		p, err := change(current)
		if p == nil {
			return err
		}
		current, err = r.apply(ctx, current, p)
		return err
	})
	return current, err
}

func (r Rescuer) reread(ctx context.Context, object *kube.Object) (*kube.Object, error) {
	reading := r.Client.Reread(ctx, []*kube.Object{object})[0]
	return reading.Object, reading.Err
}

func (r Rescuer) apply(ctx context.Context, object *kube.Object, p *patch) (*kube.Object, error) {
	p.Metadata.Precondition = new(object.Unchanged())
	request := object.Kind.Request(r.Client.REST.Patch(types.MergePatchType), object.Namespace).Name(object.Name)
	if p.Status != nil {
		request = request.SubResource("status")
	}
	return r.send(ctx, object.Kind, request, p)
}

func (r Rescuer) send(ctx context.Context, kind kube.Kind, request *rest.Request, document any) (*kube.Object, error) {
	body, err := json.Marshal(document)
	if err != nil {
		return nil, fmt.Errorf("encode a request for %s: %w", kind, err)
	}
	if r.dryRun {
		request = request.Param("dryRun", metav1.DryRunAll)
	}
	answer, err := kube.Do(ctx, request.Body(body))
	if err != nil {
		return nil, err
	}
	return kube.NewObject(kind, answer)
}

// named reads whichever object has another's name. It is nil if none has.
func (r Rescuer) named(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	object, err := r.Client.Get(ctx, kind, namespace, name)
	if kube.Absent(err) {
		return nil, nil
	}
	return object, err
}
