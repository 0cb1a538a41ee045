package catalog

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/lastrites/lastrites/internal/wildcard"
)

// Controller says how to recognise a controller among Deployments,
// StatefulSets and DaemonSets. Any one sign is enough.
type Controller struct {
	Name string `yaml:"name,omitempty"`
	// Groups limits the controller to objects of these API groups, where
	// several controllers share a finalizer.
	Groups []string `yaml:"groups,omitempty"`
	// PerGroup means that there is one such controller for each provider, which
	// is installed with its CRDs or named after their groups; see [Provides].
	PerGroup bool     `yaml:"perGroup,omitempty"`
	Runs     Location `yaml:"runs,omitempty"`
	// Namespace is where it is usually installed, or [Beside].
	Namespace string `yaml:"namespace,omitempty"`
	// ServesIn are the flags and variables, beyond the usual ones, that list the namespaces which it serves.
	ServesIn []string `yaml:"servesIn,omitempty"`

	// Workloads are patterns for "name" or "namespace/name".
	Workloads []string `yaml:"workloads,omitempty"`
	// Labels are selectors, tried on a workload and on its Pod template.
	Labels []string `yaml:"labels,omitempty"`
	// Images are patterns for the last part of an image's name, without its tag.
	Images []string `yaml:"images,omitempty"`
	// Containers are patterns for a container's name.
	Containers []string `yaml:"containers,omitempty"`
}

// Beside is the namespace of a controller that runs in that of its objects.
const Beside = "{object}"

// Location is where a controller runs, and so what its absence proves.
type Location string

// The locations. The zero value is a workload of the cluster itself.
const (
	// Anywhere is usually in the cluster, but may be hosted outside it.
	Anywhere Location = "Anywhere"
	// ControlPlane is usually out of sight, so it is never reported missing.
	ControlPlane Location = "ControlPlane"
)

// Workload is what a controller is recognised by.
type Workload struct {
	Namespace, Name    string
	Labels, PodLabels  map[string]string
	Images, Containers []string
}

// servicePlaceholder stands, in a controller's name, workloads and images, for the first word of the object's API group.
const servicePlaceholder = "{service}"

// ControllersOf lists the controllers that may serve objects of an API group.
func (e *Entry) ControllersOf(group string) (controllers []Controller) {
	service, _, _ := strings.Cut(group, ".")
	fill := func(text string) string { return strings.ReplaceAll(text, servicePlaceholder, service) }
	fillAll := func(patterns []string) (filled []string) {
		for _, pattern := range patterns {
			filled = append(filled, fill(pattern))
		}
		return filled
	}
	for _, c := range e.Controllers {
		if len(c.Groups) > 0 && !slices.Contains(c.Groups, group) {
			continue
		}
		c.Name = fill(c.Name)
		c.Workloads = fillAll(c.Workloads)
		c.Images = fillAll(c.Images)
		controllers = append(controllers, c)
	}
	return controllers
}

// Recognises reports whether a workload runs the controller.
func (c Controller) Recognises(w Workload) bool {
	return slices.ContainsFunc(c.Workloads, w.isNamed) ||
		slices.ContainsFunc(c.Labels, w.isSelected) ||
		slices.ContainsFunc(w.Containers, func(name string) bool { return wildcard.MatchAny(c.Containers, name) }) ||
		slices.ContainsFunc(w.Images, func(image string) bool { return wildcard.MatchAny(c.Images, imageName(image)) })
}

// isNamed tries the namespace only if the pattern has one, or "keda*" would match all of keda/.
func (w Workload) isNamed(pattern string) bool {
	if strings.Contains(pattern, "/") {
		return wildcard.Match(pattern, w.Namespace+"/"+w.Name)
	}
	return wildcard.Match(pattern, w.Name)
}

func (w Workload) isSelected(text string) bool {
	selector, err := labels.Parse(text)
	if err != nil {
		return false
	}
	return selector.Matches(labels.Set(w.Labels)) || selector.Matches(labels.Set(w.PodLabels))
}

// revision is what Crossplane adds to a provider's name.
var revision = regexp.MustCompile(`-[0-9a-f]{8,}$`)

// Provides reports whether a provider's workload is named after an API group.
// For rds.aws.upbound.io that is provider-aws-rds, or provider-aws for the whole
// cloud, but neither provider-aws-s3 nor provider-family-aws.
func Provides(workload, group string) bool {
	name := strings.Split(revision.ReplaceAllString(workload, ""), "-")
	words := strings.Split(group, ".")
	// Neither the domain nor the mark of namespaced kinds is in a name.
	words = words[:max(1, len(words)-2)]
	if len(words) > 1 && words[len(words)-1] == "m" {
		words = words[:len(words)-1]
	}
	if !slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(name, word) }) {
		return true
	}
	return name[len(name)-1] == words[len(words)-1] && !slices.Contains(name, "family")
}

// imageName is an image without its registry, path, tag and digest.
func imageName(image string) string {
	image, _, _ = strings.Cut(image, "@")
	name, _, _ := strings.Cut(path.Base(image), ":")
	return name
}

func (c Controller) validate() error {
	patterns := slices.Concat(c.Workloads, c.Images, c.Containers)
	switch {
	case c.Name == "":
		return errors.New("name is required")
	case c.Runs != "" && c.Runs != Anywhere && c.Runs != ControlPlane:
		return fmt.Errorf("runs is %q: use %s or %s, or leave it out", c.Runs, Anywhere, ControlPlane)
	case c.Runs != ControlPlane && len(patterns)+len(c.Labels) == 0:
		return errors.New("give workloads, labels, images or containers to recognise it by")
	}
	for _, text := range c.Labels {
		selector, err := labels.Parse(text)
		if err != nil {
			return fmt.Errorf("labels: %w", err)
		}
		if selector.Empty() {
			return errors.New("labels: an empty selector would match every workload")
		}
	}
	return wildcard.Check(patterns...)
}
