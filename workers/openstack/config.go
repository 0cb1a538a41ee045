package openstack

import (
	"fmt"
	"time"

	"github.com/lastrites/lastrites/workers/internal/backend"
)

type config struct {
	// AuthURLs, if set, are the only Keystones that a namespace's own Secret may name.
	AuthURLs []string `json:"authURLs"`
	// FallbackCredentials stand in for an object's own when those are missing.
	FallbackCredentials []fallback `json:"fallbackCredentials"`
	// Timeout bounds each request.
	Timeout string `json:"timeout"`

	timeout time.Duration
}

// fallback lends one cloud of an administrator's clouds.yaml.
type fallback struct {
	backend.Fallback
	CloudName string `json:"cloudName"`
}

func (c *config) Complete() (err error) {
	for i, authURL := range c.AuthURLs {
		c.AuthURLs[i], err = keystoneURL(authURL)
		if err != nil {
			return fmt.Errorf(`field "authURLs[%d]" %w`, i, err)
		}
	}
	for i, lent := range c.FallbackCredentials {
		field := fmt.Sprintf("fallbackCredentials[%d]", i)
		if err := lent.Check(field); err != nil {
			return err
		}
		if lent.CloudName == "" {
			return fmt.Errorf("field %q needs a cloudName", field)
		}
	}
	c.timeout, err = backend.ParseDuration("timeout", c.Timeout, backend.DefaultTimeout)
	return err
}
