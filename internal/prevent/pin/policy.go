package pin

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/internal/kube"
)

// PolicyName is that of the admission policy and its binding in deploy/guard.yaml.
// A release of the chart has a pair of its own, whose name starts with this.
const PolicyName = "lastrites-pins"

// ErrNoPolicy means that the cluster lacks what [InstallPolicy] creates.
var ErrNoPolicy = errors.New("nothing enforces pins in this cluster")

// manifest has the policy, and then its binding.
//
//go:embed guard.yaml
var manifest string

// InstallPolicy creates the admission policy and its binding. It leaves one that exists as it is.
func InstallPolicy(ctx context.Context, client *kube.Client) error {
	policy, binding, _ := strings.Cut(manifest, "\n---\n")
	if err := create(ctx, client, kube.AdmissionPolicies, policy); err != nil {
		return err
	}
	return create(ctx, client, kube.AdmissionBindings, binding)
}

func create(ctx context.Context, client *kube.Client, kind kube.Kind, document string) error {
	request := kind.Request(client.REST.Post(), "").SetHeader("Content-Type", "application/yaml").Body([]byte(document))
	_, err := kube.Do(ctx, request)
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("create %s %s: %w; it takes Kubernetes 1.30, and an administrator to run this command once", kind.Kind, PolicyName, err)
	}
	return nil
}

// installed looks for a policy and a binding of one name.
func installed(ctx context.Context, client *kube.Client) error {
	const unreadable = "see whether pins are enforced, which takes the right to delete the CRD, " +
		"or to list admission policies' bindings and get the policy: %w"
	bindings, err := client.ListMetadata(ctx, kube.AdmissionBindings, kube.Query{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf(unreadable, err)
	}
	for _, binding := range bindings {
		if !strings.HasPrefix(binding.Name, PolicyName) {
			continue
		}
		_, err := client.Get(ctx, kube.AdmissionPolicies, "", binding.Name)
		if err == nil {
			return nil
		}
		if !kube.Absent(err) {
			return fmt.Errorf(unreadable, err)
		}
	}
	return ErrNoPolicy
}
