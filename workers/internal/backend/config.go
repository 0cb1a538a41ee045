// Package backend holds what the built-in handlers share: reading a rule's
// config, reading related objects, and calling an HTTP endpoint.
package backend

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	kjson "sigs.k8s.io/json"

	"github.com/lastrites/lastrites/workers"
)

// settings is a pointer to a handler's config struct.
type settings[C any] interface {
	*C
	// Complete fills in defaults, or names the field at fault. It uses no network and no file.
	Complete() error
}

// Configured makes the handler that embeds it a [capability.ConfigChecker] and a
// [capability.Configurable] for a C.
type Configured[C any, P settings[C]] struct{}

// CheckConfig names the field at fault.
func (Configured[C, P]) CheckConfig(raw json.RawMessage) error {
	return readConfig(raw, P(new(C)))
}

// ConfigType is C.
func (Configured[C, P]) ConfigType() reflect.Type { return reflect.TypeFor[C]() }

// Config reads a request's config. One that fails its check is [BadConfig].
func Config[C any, P settings[C]](req workers.Request) (C, error) {
	var config C
	err := readConfig(req.Config, P(&config))
	return config, BadConfig(err)
}

// readConfig names a field that is unknown, repeated, in the wrong case or invalid.
func readConfig[C any, P settings[C]](raw json.RawMessage, config P) error {
	if len(raw) == 0 {
		return config.Complete()
	}
	unknown, err := kjson.UnmarshalStrict(raw, config)
	mismatch, wrongType := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case wrongType && mismatch.Field == "":
		return fmt.Errorf("must be a map of settings, not a JSON %s", mismatch.Value)
	case wrongType:
		return fmt.Errorf("field %q cannot be a JSON %s", mismatch.Field, mismatch.Value)
	case err != nil || len(unknown) > 0:
		return errors.Join(append(unknown, err)...)
	}
	return config.Complete()
}

// BadConfig is an attempt's answer to a config that fails its check. It is nil if err is.
func BadConfig(err error) error {
	if err == nil {
		return nil
	}
	return Refuse("the rule's handler.config: %w", err)
}

// ParseDuration reads an optional config field such as "30s".
func ParseDuration(field, text string, unset time.Duration) (time.Duration, error) {
	if text == "" {
		return unset, nil
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration <= 0 {
		return 0, fmt.Errorf("field %q must be a positive duration such as 30s, not %q", field, text)
	}
	return duration, nil
}

// CheckNamespaces rejects anything in a config field but exact names.
func CheckNamespaces(field string, names ...string) error {
	for _, name := range names {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return fmt.Errorf("field %q takes exact names of namespaces, not %q", field, name)
		}
	}
	return nil
}
