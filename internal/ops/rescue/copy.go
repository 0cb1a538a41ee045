package rescue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/remove"
)

// createPatience lets a quota notice that the original has gone, or a webhook come back.
const createPatience = time.Minute

func (r Rescuer) copyToCreate(ctx context.Context, plan *Plan) (*unstructured.Unstructured, []metav1.OwnerReference, error) {
	body, err := copyOf(plan.Object.Kind, plan.Object.Body, &plan.Saved)
	if err != nil {
		return nil, nil, err
	}
	dead, err := keepLiveOwners(ctx, r.Client, body)
	return body, dead, err
}

func (r Rescuer) create(ctx context.Context, original *kube.Object, body *unstructured.Unstructured) (*kube.Object, error) {
	request := original.Kind.Request(r.Client.REST.Post(), original.Namespace).SetHeader("Content-Type", "application/json")
	return r.send(ctx, original.Kind, request, body)
}

// recreate makes one whole attempt even if the command has been told to end, since nothing else has the object.
func (r Rescuer) recreate(ctx context.Context, plan *Plan, result *Result) error {
	var failure error
	_ = wait.PollUntilContextTimeout(ctx, time.Second, createPatience, true, func(ctx context.Context) (bool, error) {
		result.Object, failure = r.ensureCopy(context.WithoutCancel(ctx), plan)
		return failure == nil || errors.Is(failure, errVolumeGone), nil
	})
	switch {
	case failure != nil:
		return fmt.Errorf("create it again: %w", failure)
	case result.Object.Terminating():
		// Its dependents would go with it.
		return errDeletedAgain
	case plan.Stage != Recreated && !remove.UnderRescue(result.Object):
		result.Notes = append(result.Notes, "somebody else created it first, so it has their spec and none of its old status")
	}
	return nil
}

func (r Rescuer) ensureCopy(ctx context.Context, plan *Plan) (*kube.Object, error) {
	original := plan.Object
	current, err := r.named(ctx, original.Kind, original.Namespace, original.Name)
	if err != nil {
		return nil, err
	}
	if current != nil && current.UID == original.UID {
		return nil, errors.New("the original is still there")
	}
	if err := r.reserve(ctx, plan); err != nil || current != nil {
		return current, err
	}
	body, _, err := r.copyToCreate(ctx, plan)
	if err != nil {
		return nil, err
	}
	r.Progress("creating it again")
	return r.create(ctx, original, body)
}

// statusToRestore is what a creation drops of a custom resource. Kubernetes' own controllers work theirs out again.
func (r Rescuer) statusToRestore(ctx context.Context, original *kube.Object) (json.RawMessage, error) {
	var object struct {
		Status json.RawMessage `json:"status"`
	}
	var fields map[string]json.RawMessage
	if original.Decode(&object) != nil || json.Unmarshal(object.Status, &fields) != nil || len(fields) == 0 {
		return nil, nil
	}
	crd, err := r.Client.Definition(ctx, original.Kind.GVR().GroupResource())
	if crd == nil {
		return nil, err
	}
	_, err = kube.Do(ctx, original.Kind.Request(r.Client.REST.Get(), original.Namespace).Name(original.Name).SubResource("status"))
	if apierrors.IsNotFound(err) {
		// With no subresource, the status is created along with the rest.
		return nil, nil
	}
	// The copy's generations start again, and its controller has seen none of them.
	if _, has := fields["observedGeneration"]; has {
		fields["observedGeneration"] = json.RawMessage("0")
	}
	if err != nil {
		return nil, fmt.Errorf("read its status: %w", err)
	}
	return json.Marshal(fields)
}

// restoreStatus gives a controller the IDs by which it finds what it made, and so keeps it from making more.
func (r Rescuer) restoreStatus(ctx context.Context, plan *Plan, result *Result) error {
	if !remove.UnderRescue(result.Object) {
		return nil
	}
	status, err := r.statusToRestore(ctx, plan.Object)
	if status == nil {
		return err
	}
	_, err = r.edit(ctx, result.Object, func(current *kube.Object) (*patch, error) {
		writers := statusWriters(current)
		if len(writers) == 0 {
			return &patch{Status: status}, nil
		}
		if !slices.Contains(writers, kube.Component) {
			result.Notes = append(result.Notes, writers[0]+" wrote a new status first, so the old one is only in the ledger")
		}
		return nil, nil
	})
	// A schema that has grown stricter lets the original keep a status that no copy may have.
	if apierrors.IsInvalid(err) {
		result.fallShort("its status is only in the ledger: %s", err)
		return nil
	}
	if err != nil {
		return fmt.Errorf("write its status back: %w", err)
	}
	return nil
}

func statusWriters(object *kube.Object) (managers []string) {
	for _, entry := range object.ManagedFields {
		if entry.Subresource == "status" {
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}

// handOver checks that the copy is alive, lifts the hold, and gives the fields back to
// their managers. Each server-side apply would otherwise conflict with us.
func (r Rescuer) handOver(ctx context.Context, plan *Plan, result *Result) error {
	object, err := r.edit(ctx, result.Object, func(current *kube.Object) (*patch, error) {
		if current.Terminating() {
			return nil, errDeletedAgain
		}
		if !remove.UnderRescue(current) {
			return nil, nil
		}
		p := holdPatch(nil)
		p.Metadata.ManagedFields = managersOf(plan.Object, current)
		return p, nil
	})
	if kube.Absent(err) {
		return errDeletedAgain
	}
	if err != nil {
		return fmt.Errorf("lift the hold: %w", err)
	}
	result.Object = object
	return nil
}

// managersOf has the original's managers in our place, and any who have written to the copy.
func managersOf(original, current *kube.Object) (entries []metav1.ManagedFieldsEntry) {
	for _, entry := range slices.Concat(original.ManagedFields, current.ManagedFields) {
		listed := slices.ContainsFunc(entries, func(other metav1.ManagedFieldsEntry) bool {
			return other.Manager == entry.Manager && other.Operation == entry.Operation && other.Subresource == entry.Subresource
		})
		if !listed && entry.Manager != kube.Component {
			entries = append(entries, entry)
		}
	}
	return entries
}
