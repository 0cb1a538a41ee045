package openstack

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// The check is called with text alone, so that nothing is dialled.
func TestLinkLocalAddressesAreRefused(t *testing.T) {
	for _, address := range []string{"169.254.0.1:80", "[::ffff:169.254.0.1]:80", "[fe80::1%eth0]:80"} {
		assert.ErrorIs(t, refuseLinkLocal("tcp", address, nil), errLinkLocal, address)
	}
	assert.NoError(t, refuseLinkLocal("tcp", "192.0.2.1:5000", nil))
}
