package pin

import (
	"context"
	"errors"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lastrites/lastrites/internal/kube"
)

// loadTime lets an API server notice a policy that was applied a moment ago.
const loadTime = 10 * time.Second

var errUnenforced = errors.New("the API server would still delete the CRD, so no admission policy enforces pins: " +
	"run `kubectl apply -f deploy/guard.yaml`")

// enforced asks for the CRD's deletion as a dry run, which must be refused.
func enforced(ctx context.Context, client *kube.Client, crd *kube.Object) error {
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, loadTime, true, func(context.Context) (bool, error) {
		err := client.Metadata().Resource(crd.Kind.GVR()).Delete(ctx, crd.Name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
		switch {
		case err == nil:
			return false, nil
		case strings.Contains(err.Error(), "'"+PolicyName):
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
