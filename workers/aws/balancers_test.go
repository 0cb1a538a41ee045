package aws

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheRegionOfAnAddress(t *testing.T) {
	for address, want := range map[string]string{
		"k8s-web-1.eu-west-1.elb.amazonaws.com":         "eu-west-1",
		"k8s-web-1.elb.us-gov-west-1.amazonaws.com":     "us-gov-west-1",
		"internal-a1-2.cn-north-1.elb.amazonaws.com.cn": "cn-north-1",
		"k8s-web-1.elb.eusc-de-east-1.amazonaws.eu":     "eusc-de-east-1",
		"a1-2.us-iso-east-1.elb.c2s.ic.gov":             "us-iso-east-1",
		"web.eu-west-1.example.com":                     "",
		"192.0.2.1":                                     "",
	} {
		assert.Equal(t, want, regionOf(address), address)
		assert.Equal(t, want != "", onAWS(address), address)
	}
}

func TestAnAddressThatOnlyLooksLikeAWSsIsAnotherClouds(t *testing.T) {
	for _, address := range []string{"web.cn-north-1.elb.example.com", "web.elb.eu-west-1.amazonaws.com.example.com"} {
		assert.False(t, onAWS(address), address)
	}
}
