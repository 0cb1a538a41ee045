package aws

import (
	sdkconfig "github.com/aws/aws-sdk-go-v2/config"

	"github.com/lastrites/lastrites/workers"
)

// NewAt lets parallel tests each have an endpoint, which the environment cannot give them.
func NewAt(endpoint string) workers.Handler {
	return handler{regions: newRegions(sdkconfig.WithBaseEndpoint(endpoint))}
}
