package terraform

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lastrites/lastrites/workers/internal/backend"
)

const (
	defaultProgram    = "tofu"
	defaultJobTimeout = time.Hour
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

	timeout time.Duration
}

// fallback is a Secret that stands in for the credentials of some namespaces.
type fallback struct {
	Namespaces []string `json:"namespaces"`
	Secret     struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"secret"`
}

func (f fallback) covers(namespace string) bool {
	return slices.ContainsFunc(f.Namespaces, func(pattern string) bool {
		matched, _ := path.Match(pattern, namespace)
		return matched
	})
}

func (c config) usesJob() bool { return c.Destroy != nil && c.Destroy.Job != nil }

func parseConfig(raw json.RawMessage) (config, error) {
	var parsed config
	if err := backend.DecodeConfig(raw, &parsed); err != nil {
		return parsed, err
	}
	if err := backend.CheckNamespaces("stateNamespaces", parsed.StateNamespaces...); err != nil || parsed.Destroy == nil {
		return parsed, err
	}
	return parsed, parsed.Destroy.complete()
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
	for _, f := range d.FallbackCredentials {
		if len(f.Namespaces) == 0 || f.Secret.Namespace == "" || f.Secret.Name == "" {
			return errors.New(`each of "destroy.fallbackCredentials" needs namespaces, secret.namespace and secret.name`)
		}
		for _, pattern := range f.Namespaces {
			if _, err := path.Match(pattern, ""); err != nil {
				return fmt.Errorf(`field "destroy.fallbackCredentials" takes namespaces or patterns such as team-*, not %q`, pattern)
			}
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
	return err
}
