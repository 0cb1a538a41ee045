package cloud

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// endpointOf follows the SDK's order: the environment before the profile, and in each the service's own setting first.
func endpointOf(ctx context.Context, loaded aws.Config, service api) (string, error) {
	if endpoint := configuredEndpoint(ctx, loaded, service); endpoint != "" {
		return endpoint, nil
	}
	// In every partition these services' host names differ from that of STS in their first word alone.
	options := sts.NewFromConfig(loaded).Options().EndpointOptions
	resolved, err := sts.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, sts.EndpointParameters{
		Region:       &loaded.Region,
		UseFIPS:      new(options.UseFIPSEndpoint == aws.FIPSEndpointStateEnabled),
		UseDualStack: new(options.UseDualStackEndpoint == aws.DualStackEndpointStateEnabled),
	})
	return "https://" + service.name + strings.TrimPrefix(resolved.URI.Host, stsAPI.name), err
}

func configuredEndpoint(ctx context.Context, loaded aws.Config, service api) string {
	if ignored, _, _ := config.GetIgnoreConfiguredEndpoints(ctx, loaded.ConfigSources); ignored {
		return ""
	}
	for _, source := range loaded.ConfigSources {
		switch settings := source.(type) {
		case config.LoadOptions:
			if settings.BaseEndpoint != "" {
				return settings.BaseEndpoint
			}
		case config.EnvConfig:
			if endpoint, found, _ := settings.GetServiceBaseEndpoint(ctx, service.sdkID); found {
				return endpoint
			}
			if settings.BaseEndpoint != "" {
				return settings.BaseEndpoint
			}
		case config.SharedConfig:
			if endpoint, found, _ := settings.GetServiceBaseEndpoint(ctx, service.sdkID); found {
				return endpoint
			}
		}
	}
	return aws.ToString(loaded.BaseEndpoint)
}
