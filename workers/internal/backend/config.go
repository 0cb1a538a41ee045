// Package backend holds what the built-in handlers share: reading a rule's
// config, reading related objects, and calling an HTTP endpoint.
package backend

import (
	"encoding/json"
	"errors"
	"fmt"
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

// Configured makes the handler that embeds it a [capability.ConfigChecker] for a C.
type Configured[C any, P settings[C]] struct{}

// CheckConfig names the field at fault.
func (Configured[C, P]) CheckConfig(raw json.RawMessage) error {
	var config C
	if err := decodeConfig(raw, &config); err != nil {
		return err
	}
	return P(&config).Complete()
}

// Config reads a request's config. One that fails its check is [BadConfig].
func Config[C any, P settings[C]](req workers.Request) (C, error) {
	var config C
	if err := decodeConfig(req.Config, &config); err != nil {
		return config, BadConfig(err)
	}
	return config, BadConfig(P(&config).Complete())
}

// decodeConfig names a field that is unknown, repeated or in the wrong case.
func decodeConfig(config json.RawMessage, into any) error {
	if len(config) == 0 {
		return nil
	}
	unknown, err := kjson.UnmarshalStrict(config, into)
	var mismatch *json.UnmarshalTypeError
	if errors.As(err, &mismatch) {
		if mismatch.Field == "" {
			return fmt.Errorf("must be a map of settings, not a JSON %s", mismatch.Value)
		}
		return fmt.Errorf("field %q cannot be a JSON %s", mismatch.Field, mismatch.Value)
	}
	if err != nil {
		return err
	}
	return errors.Join(unknown...)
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
