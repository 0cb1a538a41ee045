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

// DecodeConfig fills a struct from a rule's config, and leaves it as it is if
// there is none. A field that is unknown, repeated or in the wrong case is an
// error that names it.
func DecodeConfig(config json.RawMessage, into any) error {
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

// BadConfig is an attempt's answer to a config that fails its check.
func BadConfig(err error) error {
	return Refuse("the rule's handler.config: %w", err)
}

// Refuse formats an error that needs a person, not another attempt.
func Refuse(format string, args ...any) error {
	return workers.Terminal(workers.Refused, fmt.Errorf(format, args...))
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
