package openstack

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/lastrites/lastrites/workers/internal/backend"
)

type config struct {
	// AuthURLs, if set, are the only Keystones that a namespace's own Secret may name.
	AuthURLs []string `json:"authURLs"`
	// FallbackCredentials stand in for an object's own when those are missing.
	FallbackCredentials []binding `json:"fallbackCredentials"`
	// Timeout bounds each request.
	Timeout string `json:"timeout"`

	timeout time.Duration
}

// binding lends an administrator's Secret to namespaces.
type binding struct {
	// Namespaces are names or patterns such as "team-*".
	Namespaces []string   `json:"namespaces"`
	Secret     secretName `json:"secret"`
	CloudName  string     `json:"cloudName"`
}

type secretName struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (s secretName) String() string { return "Secret " + s.Namespace + "/" + s.Name }

func parseConfig(raw json.RawMessage) (parsed config, err error) {
	if err := backend.DecodeConfig(raw, &parsed); err != nil {
		return parsed, err
	}
	for i, authURL := range parsed.AuthURLs {
		if parsed.AuthURLs[i], err = keystoneURL(authURL); err != nil {
			return parsed, fmt.Errorf(`field "authURLs[%d]" %w`, i, err)
		}
	}
	for i, b := range parsed.FallbackCredentials {
		if len(b.Namespaces) == 0 || b.Secret.Namespace == "" || b.Secret.Name == "" || b.CloudName == "" {
			return parsed, fmt.Errorf(`field "fallbackCredentials[%d]" needs namespaces, secret.namespace, secret.name and cloudName`, i)
		}
		for _, pattern := range b.Namespaces {
			if _, err := path.Match(pattern, ""); err != nil || pattern == "" {
				return parsed, fmt.Errorf(`field "fallbackCredentials[%d].namespaces" has %q, which is neither a name nor a pattern such as team-*`, i, pattern)
			}
		}
	}
	parsed.timeout, err = backend.ParseDuration("timeout", parsed.Timeout, backend.DefaultTimeout)
	return parsed, err
}

// fallback returns the first binding that covers a namespace, or nil.
func (c config) fallback(namespace string) *binding {
	for i, b := range c.FallbackCredentials {
		if slices.ContainsFunc(b.Namespaces, func(pattern string) bool {
			matched, _ := path.Match(pattern, namespace) // parseConfig has checked the pattern
			return matched
		}) {
			return &c.FallbackCredentials[i]
		}
	}
	return nil
}
