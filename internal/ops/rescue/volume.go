package rescue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/store/ledger"
)

const retain = string(corev1.PersistentVolumeReclaimRetain)

// volumeSpec is what a rescue patches in a volume.
type volumeSpec struct {
	ReclaimPolicy string     `json:"persistentVolumeReclaimPolicy"`
	ClaimRef      *unclaimed `json:"claimRef,omitempty"`
}

// unclaimed keeps only the claim's name. With no reference at all, any claim could take the volume.
type unclaimed struct {
	UID             *string `json:"uid"`
	ResourceVersion *string `json:"resourceVersion"`
}

func policyOf(volume *corev1.PersistentVolume) string {
	return string(volume.Spec.PersistentVolumeReclaimPolicy)
}

func claimRefOf(volume *corev1.PersistentVolume) corev1.ObjectReference {
	return ptr.Deref(volume.Spec.ClaimRef, corev1.ObjectReference{})
}

func (r Rescuer) saveVolume(ctx context.Context, plan *Plan, past history) error {
	object, err := r.VolumeOf(ctx, plan.Object)
	if object == nil {
		plan.Saved.Volume = nil
		return err
	}
	if err := r.NotHeldAround(ctx, plan.Object, object); err != nil {
		return err
	}
	var volume corev1.PersistentVolume
	if err := object.Decode(&volume); err != nil {
		return err
	}
	ref, earlier := claimRefOf(&volume), plan.Saved.Volume
	if plan.Object.Kind.Is(kube.Claims) {
		reserved := earlier != nil && earlier.Name == volume.Name && (ref.UID == "" || ref.UID == earlier.Claim)
		if ref.UID != plan.Object.UID && !reserved {
			return fmt.Errorf("%s is not bound to it", object)
		}
		earlier = cmp.Or(earlier, past.retainedFor(plan.Object))
	} else if volume.Status.Phase == corev1.VolumeReleased && policyOf(&volume) != retain {
		plan.Warnings = append(plan.Warnings, "it is Released, so its disk may have been reclaimed already")
	}
	plan.Saved.Volume = laterVolume(earlier, ledger.Volume{Name: volume.Name, ReclaimPolicy: policyOf(&volume), Claim: ref.UID})
	return nil
}

// laterVolume does not take the Retain that a rescue has set for the volume's own policy.
func laterVolume(earlier *ledger.Volume, later ledger.Volume) *ledger.Volume {
	if earlier != nil && earlier.Name == later.Name && later.ReclaimPolicy == retain {
		later.ReclaimPolicy = earlier.ReclaimPolicy
	}
	return &later
}

// retainedFor finds the volume that its own rescue left at Retain, because this claim was being deleted too.
func (h history) retainedFor(claim *kube.Object) *ledger.Volume {
	for _, act := range slices.Backward(h) {
		rescued := act.Action == ledger.Rescue && act.Outcome == ledger.Done && act.Saved != nil && act.Saved.Volume != nil
		if rescued && act.Saved.Volume.Claim == claim.UID && act.Time.After(claim.DeletionTimestamp.Time) {
			return act.Saved.Volume
		}
	}
	return nil
}

var errVolumeGone = errors.New("its volume has been deleted")

func (r Rescuer) editVolume(ctx context.Context, plan *Plan, change func(*corev1.PersistentVolume) (*volumeSpec, error)) error {
	found, err := r.named(ctx, kube.Volumes, "", plan.Saved.Volume.Name)
	if err != nil {
		return err
	}
	if found == nil {
		return errVolumeGone
	}
	_, err = r.edit(ctx, found, func(current *kube.Object) (*patch, error) {
		var volume corev1.PersistentVolume
		if err := current.Decode(&volume); err != nil {
			return nil, err
		}
		spec, err := change(&volume)
		if spec == nil {
			return nil, err
		}
		return &patch{Spec: spec}, nil
	})
	return err
}

// retain comes first of all, since a claim goes by itself when its last Pod ends.
func (r Rescuer) retain(ctx context.Context, plan *Plan) error {
	if plan.Saved.Volume == nil {
		return nil
	}
	err := r.editVolume(ctx, plan, func(volume *corev1.PersistentVolume) (*volumeSpec, error) {
		if policyOf(volume) == retain {
			return nil, nil
		}
		return &volumeSpec{ReclaimPolicy: retain}, nil
	})
	if err != nil {
		return fmt.Errorf("set the reclaim policy of %s to Retain: %w", plan.Saved.Volume.Name, err)
	}
	return nil
}

// reserve keeps the volume of a claim that has gone for the next claim of that name.
func (r Rescuer) reserve(ctx context.Context, plan *Plan) error {
	if plan.Saved.Volume == nil || !plan.Object.Kind.Is(kube.Claims) {
		return nil
	}
	err := r.editVolume(ctx, plan, func(volume *corev1.PersistentVolume) (*volumeSpec, error) { return reservation(volume, plan) })
	if err != nil {
		return fmt.Errorf("reserve %s for the copy: %w", plan.Saved.Volume.Name, err)
	}
	return nil
}

func reservation(volume *corev1.PersistentVolume, plan *Plan) (*volumeSpec, error) {
	ref := claimRefOf(volume)
	switch {
	case volume.DeletionTimestamp != nil:
		return nil, errVolumeGone
	case ref.UID == "" || !slices.Contains([]types.UID{plan.Object.UID, plan.Saved.Volume.Claim}, ref.UID):
		return nil, nil
	}
	// The claim may have gone by itself before Retain was set.
	return &volumeSpec{ReclaimPolicy: retain, ClaimRef: &unclaimed{}}, nil
}

// binding is whether a volume may have its own reclaim policy again.
type binding struct {
	// safe means that it will not be reclaimed, and unsafe says why it would be. With neither, it is too soon to tell.
	safe   bool
	unsafe string
}

// bindingOf takes the claim that the volume is meant for, or nil if there is none.
func bindingOf(volume *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) binding {
	ref := claimRefOf(volume)
	switch {
	case volume.DeletionTimestamp != nil:
		return binding{unsafe: "it is being deleted"}
	case claim == nil && ref.UID == "":
		return binding{safe: volume.Status.Phase == corev1.VolumeAvailable}
	case claim == nil:
		return binding{unsafe: "its claim has gone"}
	case ref.UID != "" && ref.UID != claim.UID:
		return binding{unsafe: "it is bound to another claim than " + claim.Namespace + "/" + claim.Name}
	case claim.DeletionTimestamp != nil:
		return binding{unsafe: "its claim " + claim.Namespace + "/" + claim.Name + " is being deleted: rescue that next"}
	case claim.Spec.VolumeName != "" && claim.Spec.VolumeName != volume.Name:
		return binding{unsafe: "its claim has the volume " + claim.Spec.VolumeName + " instead"}
	}
	return binding{safe: ref.UID == claim.UID && volume.Status.Phase == corev1.VolumeBound && claim.Status.Phase == corev1.ClaimBound}
}

// rebind waits until the volume and its claim are both Bound, and only then restores the reclaim policy.
func (r Rescuer) rebind(ctx context.Context, plan *Plan, result *Result) error {
	saved := plan.Saved.Volume
	if saved == nil {
		return nil
	}
	r.Progress("waiting for the volume controller")
	var state binding
	err := wait.PollUntilContextCancel(ctx, pollEvery, true, func(ctx context.Context) (bool, error) {
		err := r.editVolume(ctx, plan, func(volume *corev1.PersistentVolume) (*volumeSpec, error) {
			claim, err := r.claimFor(ctx, plan, volume)
			if err != nil {
				return nil, err
			}
			state = bindingOf(volume, claim)
			result.Volume = fmt.Sprintf("%s is %s, with the reclaim policy %s", saved.Name, volume.Status.Phase, policyOf(volume))
			if !state.safe || policyOf(volume) != retain || saved.ReclaimPolicy == retain {
				return nil, nil
			}
			result.Volume = fmt.Sprintf("%s is %s, with the reclaim policy %s again", saved.Name, volume.Status.Phase, saved.ReclaimPolicy)
			return &volumeSpec{ReclaimPolicy: saved.ReclaimPolicy}, nil
		})
		return state != binding{}, err
	})
	switch {
	case err != nil:
		return fmt.Errorf("wait until %s is bound, and restore its reclaim policy: %w", saved.Name, err)
	case state.safe:
	case plan.Object.Kind.Is(kube.Claims):
		result.fallShort("the volume %s stays at Retain, because %s", saved.Name, state.unsafe)
	default:
		result.Notes = append(result.Notes, "the volume stays at Retain, because "+state.unsafe)
	}
	return nil
}

func (r Rescuer) claimFor(ctx context.Context, plan *Plan, volume *corev1.PersistentVolume) (*corev1.PersistentVolumeClaim, error) {
	ref := claimRefOf(volume)
	if plan.Object.Kind.Is(kube.Claims) {
		ref = corev1.ObjectReference{Namespace: plan.Object.Namespace, Name: plan.Object.Name}
	}
	if ref.Name == "" {
		return nil, nil
	}
	object, err := r.named(ctx, kube.Claims, ref.Namespace, ref.Name)
	switch {
	case err == nil && object == nil && plan.Object.Kind.Is(kube.Claims):
		return nil, errDeletedAgain
	case object == nil:
		return nil, err
	}
	var claim corev1.PersistentVolumeClaim
	return &claim, object.Decode(&claim)
}
