package terraform

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lastrites/lastrites/workers/internal/backend"
)

const (
	defaultProgram    = "tofu"
	defaultJobTimeout = time.Hour
)

var (
	defaultRequests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("256Mi")}
	defaultLimits   = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("2Gi")}
	defaultDisk     = resource.MustParse("8Gi")
)

type config struct {
	// StateNamespaces may hold an object's state, besides its own.
	StateNamespaces []string `json:"stateNamespaces"`
	// Destroy is nil for a rule that only reads evidence.
	Destroy *destroyConfig `json:"destroy"`
}

type destroyConfig struct {
	ModuleSources       []string   `json:"moduleSources"`
	Program             string     `json:"program"`
	Job                 *jobConfig `json:"job"`
	Local               bool       `json:"local"`
	FallbackCredentials []fallback `json:"fallbackCredentials"`
}

type jobConfig struct {
	Namespace string `json:"namespace"`
	Image     string `json:"image"`
	Timeout   string `json:"timeout"`
	// Resources replace the defaults one by one.
	Resources corev1.ResourceRequirements `json:"resources"`

	timeout time.Duration
}

func (c config) usesJob() bool { return c.Destroy != nil && c.Destroy.Job != nil }

func (c *config) Complete() error {
	if err := backend.CheckNamespaces("stateNamespaces", c.StateNamespaces...); err != nil || c.Destroy == nil {
		return err
	}
	return c.Destroy.complete()
}

// complete checks the settings and fills in their defaults.
func (d *destroyConfig) complete() error {
	d.Program = cmp.Or(d.Program, defaultProgram)
	switch {
	case d.Local == (d.Job != nil):
		return errors.New(`field "destroy" needs either "job" or "local: true"`)
	case d.Program != "tofu" && d.Program != "terraform":
		return fmt.Errorf(`field "destroy.program" must be tofu or terraform, not %q`, d.Program)
	case len(d.ModuleSources) == 0:
		return errors.New(`field "destroy.moduleSources" is required: it says whose code may run`)
	}
	if i := slices.IndexFunc(d.ModuleSources, func(source string) bool { return !validSourcePattern(source) }); i >= 0 {
		return fmt.Errorf(`field "destroy.moduleSources" takes %s, %s, or a repository's https URL, which may end in /*; not %q`,
			inlineSource, configMapSource, d.ModuleSources[i])
	}
	for i, f := range d.FallbackCredentials {
		if err := f.check(fmt.Sprintf("destroy.fallbackCredentials[%d]", i)); err != nil {
			return err
		}
	}
	if d.Job == nil {
		return nil
	}
	return d.Job.complete()
}

func (j *jobConfig) complete() (err error) {
	if len(validation.IsDNS1123Label(j.Namespace)) > 0 || j.Image == "" {
		return errors.New(`field "destroy.job" needs an image, and the name of a sandbox namespace`)
	}
	j.timeout, err = backend.ParseDuration("destroy.job.timeout", j.Timeout, defaultJobTimeout)
	return cmp.Or(err, j.completeResources())
}

func (j *jobConfig) completeResources() error {
	limits := maps.Clone(defaultLimits)
	requests := maps.Clone(defaultRequests)
	maps.Copy(limits, j.Resources.Limits)
	for name, request := range requests {
		if request.Cmp(limits[name]) > 0 {
			requests[name] = limits[name]
		}
	}
	maps.Copy(requests, j.Resources.Requests)
	for name, limit := range limits {
		if limit.Sign() <= 0 || limit.Cmp(requests[name]) < 0 {
			return fmt.Errorf(`field "destroy.job.resources": the limit of %s, %s, must be positive and no less than its request`, name, &limit)
		}
	}
	j.Resources = corev1.ResourceRequirements{Limits: limits, Requests: requests}
	return nil
}

// disk bounds the working directory, which is all that the Job can write to.
func (j *jobConfig) disk() *resource.Quantity {
	if limit, set := j.Resources.Limits[corev1.ResourceEphemeralStorage]; set {
		return &limit
	}
	return new(defaultDisk)
}
