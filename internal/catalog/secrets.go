package catalog

import (
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// SecretFields names the fields of a kind that can hold a credential.
type SecretFields struct {
	Group string `yaml:"group"`
	Kind  string `yaml:"kind"`
	// Paths are dotted, and go through every item of a list.
	Paths []string `yaml:"paths"`
}

// SecretPaths lists the fields of a kind that must be stored nowhere.
func (c *Catalog) SecretPaths(kind schema.GroupKind) (paths []string) {
	for _, fields := range c.Secrets {
		if fields.Group == kind.Group && fields.Kind == kind.Kind {
			paths = append(paths, fields.Paths...)
		}
	}
	return paths
}

func (s SecretFields) validate() error {
	if s.Kind == "" || len(s.Paths) == 0 {
		return errors.New("kind and paths are required")
	}
	return nil
}
