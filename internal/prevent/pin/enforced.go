package pin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lastrites/lastrites/internal/kube"
)

const (
	// policyName is that of the policy and the binding in deploy/guard.yaml.
	policyName = "lastrites-pins"
	// loadTime lets an API server notice a policy that was applied a moment ago.
	loadTime = 10 * time.Second
)

var errUnenforced = errors.New("nothing enforces pins in this cluster: " +
	"run `kubectl apply -f deploy/guard.yaml`, or set the chart's guard.pins")

func installed(ctx context.Context, client *kube.Client) error {
	for kind, resource := range map[string]string{
		"ValidatingAdmissionPolicy": "validatingadmissionpolicies", "ValidatingAdmissionPolicyBinding": "validatingadmissionpolicybindings",
	} {
		_, err := client.Get(ctx, kube.Kind{Group: admissionv1.GroupName, Version: "v1", Kind: kind, Resource: resource}, "", policyName)
		if kube.Absent(err) {
			return errUnenforced
		}
		if err != nil {
			return fmt.Errorf("see whether pins are enforced, which takes the right to delete the CRD or to read the admission policy: %w", err)
		}
	}
	return nil
}

// enforced asks for the CRD's deletion as a dry run, which must be refused.
func enforced(ctx context.Context, client *kube.Client, crd *kube.Object) error {
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, loadTime, true, func(context.Context) (bool, error) {
		err := client.Metadata().Resource(crd.Kind.GVR()).Delete(ctx, crd.Name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
		switch {
		case err == nil:
			return false, nil
		case strings.Contains(err.Error(), "'"+policyName+"'"):
			return true, nil
		case apierrors.IsNotFound(err):
			return false, err
		}
		// Our own rights, or somebody else's policy, answered first.
		return true, installed(ctx, client)
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return errUnenforced
	}
	return err
}
