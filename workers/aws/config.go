package aws

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/lastrites/lastrites/internal/builtin/capability"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

const regionPattern = `[a-z]{2,4}(?:-[a-z]+)+-\d{1,2}`

var (
	accountForm = regexp.MustCompile(`^\d{12}$`)
	regionForm  = regexp.MustCompile(`^` + regionPattern + `$`)
	vpcForm     = regexp.MustCompile(`^vpc-[0-9a-f]+$`)
	clusterForm = regexp.MustCompile(`^[0-9A-Za-z][\w.-]*$`)
)

// config has no defaults for where to look: in the wrong place, everything seems gone.
type config struct {
	Account string `json:"account"`
	Region  string `json:"region"`
	VPC     string `json:"vpc"`
	// Cluster is its name as the controllers write it in tags.
	Cluster string `json:"cluster"`

	// IngressGroups gives, for a group's name, the namespaces whose Ingresses may delete its load balancer.
	IngressGroups map[string][]string `json:"ingressGroups"`
	// TargetGroups gives, for an ARN, the namespaces whose bindings may empty it.
	TargetGroups map[string][]string `json:"targetGroups"`
}

func (c *config) Complete() error {
	required := []struct {
		key, value string
		form       *regexp.Regexp
		example    string
	}{
		{"account", c.Account, accountForm, `12 digits in quotes, such as "123456789012"`},
		{"region", c.Region, regionForm, "a region such as eu-west-1"},
		{"vpc", c.VPC, vpcForm, "an ID such as vpc-0a1b2c3d"},
		{"cluster", c.Cluster, clusterForm, "the cluster's name, not its ARN"},
	}
	var missing []string
	for _, field := range required {
		switch {
		case field.value == "":
			missing = append(missing, field.key)
		case !field.form.MatchString(field.value):
			return fmt.Errorf("field %q must be %s", field.key, field.example)
		}
	}
	if len(missing) > 0 {
		return capability.MissingConfigError{Keys: missing}
	}

	for _, group := range slices.Sorted(maps.Keys(c.IngressGroups)) {
		if err := backend.CheckNamespaces("ingressGroups."+group, c.IngressGroups[group]...); err != nil {
			return err
		}
	}
	for _, group := range slices.Sorted(maps.Keys(c.TargetGroups)) {
		if !arn.IsARN(group) {
			return fmt.Errorf(`field "targetGroups" takes ARNs as its keys, not %q`, group)
		}
		if err := backend.CheckNamespaces("targetGroups."+group, c.TargetGroups[group]...); err != nil {
			return err
		}
	}
	return nil
}

// location is where a resource's ID holds.
func (c *config) location() string { return c.Account + "/" + c.Region }
