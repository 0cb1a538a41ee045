package flux

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lastrites/lastrites/internal/wildcard"
	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/prune"
)

type config struct {
	// AdminNamespaces hold the owners that may reach every namespace, and cluster-scoped objects. Unset means flux-system.
	AdminNamespaces []string `json:"adminNamespaces"`
	// Namespaces are patterns that every owner may reach, besides its own namespace.
	Namespaces []string         `json:"namespaces"`
	AllowKinds prune.AllowKinds `json:"allowKinds"`
	// DefaultServiceAccount is the controllers' --default-service-account.
	DefaultServiceAccount string `json:"defaultServiceAccount"`
}

func (c *config) Complete() error {
	if c.AdminNamespaces == nil {
		c.AdminNamespaces = []string{"flux-system"}
	}
	if err := backend.CheckNamespaces("adminNamespaces", c.AdminNamespaces...); err != nil {
		return err
	}
	if err := wildcard.Check(c.Namespaces...); err != nil {
		return fmt.Errorf(`field "namespaces" has %w`, err)
	}
	if name := c.DefaultServiceAccount; name != "" && len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf(`field "defaultServiceAccount" takes the name of a ServiceAccount, with no namespace, not %q`, name)
	}
	return c.AllowKinds.Check()
}

// objection says why an owner in home may not reach a namespace, or the cluster scope if that is empty. It is empty if it may.
func (c *config) objection(home, namespace string) string {
	switch {
	case slices.Contains(c.AdminNamespaces, home):
		return ""
	case namespace == "":
		return "it is cluster-scoped, and the config's adminNamespaces lacks " + home
	case namespace == home || wildcard.MatchAny(c.Namespaces, namespace):
		return ""
	}
	return fmt.Sprintf("the config's namespaces lacks %s, and its adminNamespaces lacks %s", namespace, home)
}
