package installation

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
)

const policyKey = "policies.yaml"

var configMaps = kube.Kind{Version: "v1", Kind: "ConfigMap", Resource: "configmaps", Namespaced: true}

// Policies reads the chart's `policies`, which the service has as its file.
func (i Installation) Policies(ctx context.Context, client *kube.Client, options policy.Options) ([]policy.Policy, error) {
	listed, err := client.List(ctx, configMaps, kube.Query{Namespace: i.Namespace, Labels: i.selector()})
	if err != nil {
		return nil, fmt.Errorf("read the policies of the installation %s: %w", i, err)
	}
	var policies []policy.Policy
	for _, object := range listed {
		var files corev1.ConfigMap
		if err := object.Decode(&files); err != nil {
			return nil, err
		}
		text, has := files.Data[policyKey]
		if !has {
			continue
		}
		parsed, err := policy.Parse("the installation "+i.String(), []byte(text), options)
		if err != nil {
			return nil, err
		}
		policies = append(policies, parsed...)
	}
	return policies, nil
}
