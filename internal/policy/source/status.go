package source

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/safetext"
)

const (
	readyType           = "Ready"
	statusRetryInterval = 5 * time.Second
	maxMessage          = 4096
)

// statusPatch applies only to the version of the object that was judged.
type statusPatch struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion"`
	} `json:"metadata"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// verdicts is the condition that each object was last seen or made to have.
type verdicts map[types.UID]metav1.Condition

func (s *Source) reportStatus(ctx context.Context) {
	var reported verdicts
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.statusDue:
		case <-retry:
		}
		var err error
		reported, err = s.writeConditions(ctx, reported)
		if err == nil {
			retry = nil
			continue
		}
		if retry == nil && ctx.Err() == nil {
			s.config.Logger.Warn("Cannot write the status of a FinalizerPolicy; the policy applies regardless", "error", err)
		}
		retry = time.After(statusRetryInterval)
	}
}

func (s *Source) writeConditions(ctx context.Context, before verdicts) (verdicts, error) {
	s.mu.Lock()
	set, read := s.current, s.inputs
	s.mu.Unlock()
	inForce := map[string]policy.Policy{}
	for _, loaded := range set.Policies() {
		inForce[loaded.Name] = loaded
	}

	reported := verdicts{}
	var failures error
	for _, object := range read.cluster.objects {
		ready := readyCondition(inForce[object.Name], read.fileErr != nil)
		ready.ObservedGeneration = object.Generation
		switch err := s.writeCondition(ctx, object, ready, before[object.UID] == ready); {
		case err == nil:
			reported[object.UID] = ready
		case apierrors.IsConflict(err), apierrors.IsNotFound(err):
			// The object has changed, so another list is on its way.
		default:
			failures = errors.Join(failures, fmt.Errorf("%s: %w", object, err))
		}
	}
	return reported, failures
}

func (s *Source) writeCondition(ctx context.Context, object *kube.Object, ready metav1.Condition, saidBefore bool) error {
	var patch statusPatch
	if err := object.Decode(&patch); err != nil {
		return err
	}
	// Replicas with different files disagree. Each has its say once, or they
	// would overwrite each other without end.
	if saidBefore && meta.FindStatusCondition(patch.Status.Conditions, readyType) != nil {
		return nil
	}
	if !meta.SetStatusCondition(&patch.Status.Conditions, ready) {
		return nil
	}
	_, err := s.config.Client.MergePatch(ctx, object, patch, "status")
	return err
}

func readyCondition(loaded policy.Policy, suspended bool) metav1.Condition {
	condition := func(status metav1.ConditionStatus, reason, message string) metav1.Condition {
		message = safetext.Clip(strings.ReplaceAll(message, "\n", "; "), maxMessage)
		return metav1.Condition{Type: readyType, Status: status, Reason: reason, Message: message}
	}
	switch {
	case suspended:
		return condition(metav1.ConditionFalse, "Suspended", loaded.Err.Error())
	case loaded.Err != nil:
		return condition(metav1.ConditionFalse, "Invalid", loaded.Err.Error())
	case len(loaded.Warnings) > 0:
		return condition(metav1.ConditionTrue, "ValidWithWarnings", strings.Join(loaded.Warnings, "\n"))
	case loaded.Observe:
		return condition(metav1.ConditionTrue, "Valid", "The policy only observes")
	default:
		return condition(metav1.ConditionTrue, "Valid", "The policy is in force")
	}
}
