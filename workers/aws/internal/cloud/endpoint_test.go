package cloud

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	_ "github.com/lastrites/lastrites/internal/testenv/noaws"
)

// The test only reads what New has worked out, and sends nothing.
func TestEndpointsFollowTheSDKsSettings(t *testing.T) {
	for _, c := range []struct{ region, variable, value, ec2, elb string }{
		{"eu-west-1", "AWS_ENDPOINT_URL", "http://127.0.0.2:0", "http://127.0.0.2:0", "http://127.0.0.2:0"},
		{"eu-west-1", "AWS_ENDPOINT_URL_ELASTIC_LOAD_BALANCING_V2", "http://127.0.0.2:0", "http://127.0.0.1:0", "http://127.0.0.2:0"},
		{
			"eu-west-1", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "true",
			"https://ec2.eu-west-1.amazonaws.com", "https://elasticloadbalancing.eu-west-1.amazonaws.com",
		},
		{
			"cn-north-1", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "true",
			"https://ec2.cn-north-1.amazonaws.com.cn", "https://elasticloadbalancing.cn-north-1.amazonaws.com.cn",
		},
	} {
		t.Run(c.region+" "+c.variable, func(t *testing.T) {
			t.Setenv(c.variable, c.value)
			client, err := New(t.Context(), c.region)
			require.NoError(t, err)
			assert.Equal(t, c.ec2, client.endpoints[ec2API])
			assert.Equal(t, c.elb, client.endpoints[elbAPI])
		})
	}
}
