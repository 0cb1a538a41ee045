package backend

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/lastrites/lastrites/workers"
)

const (
	pollInterval = 2 * time.Second
	namesShown   = 5
)

// Cleaned releases the finalizer, on the evidence that it formats.
func Cleaned(format string, args ...any) workers.Result {
	return workers.Result{Outcome: workers.Cleaned, Message: fmt.Sprintf(format, args...)}
}

// Wait makes result a pending one. A message that it already has is kept.
func Wait(result workers.Result, format string, args ...any) workers.Result {
	result.Outcome, result.RetryAfter = workers.Pending, pollInterval
	if result.Message == "" {
		result.Message = "waiting for " + fmt.Sprintf(format, args...)
	}
	return result
}

// Refuse formats an error that needs a person, not another attempt.
func Refuse(format string, args ...any) error {
	return workers.Terminal(workers.Refused, fmt.Errorf(format, args...))
}

// RefuseUnknown turns away a finalizer, or a kind, that the named handler was not written for.
func RefuseUnknown(handler string, req workers.Request) error {
	return Refuse("the %s handler does not know what %s guards on %s (%s); narrow the rule's match",
		handler, req.Finalizer, req.Object, req.Object.APIVersion)
}

// MissingCredentials is retried, since someone may be about to restore them.
func MissingCredentials(format string, args ...any) error {
	return workers.Retryable(workers.CredentialsMissing, fmt.Errorf(format, args...))
}

// NoCredentials is [MissingCredentials] where waiting cannot help.
func NoCredentials(format string, args ...any) error {
	return workers.Terminal(workers.CredentialsMissing, fmt.Errorf(format, args...))
}

// LacksCredentials reports whether err has the reason [workers.CredentialsMissing].
func LacksCredentials(err error) bool {
	failure, ok := errors.AsType[*workers.Error](err)
	return ok && failure.Reason == workers.CredentialsMissing
}

// Resources describes each of a list, for a result.
func Resources[T any](list []T, describe func(T) workers.Resource) []workers.Resource {
	var resources []workers.Resource
	for _, element := range list {
		resources = append(resources, describe(element))
	}
	return resources
}

// Some names the first few of a list, for a message.
func Some[T fmt.Stringer](list []T) string {
	var names []string
	for _, element := range list[:min(len(list), namesShown)] {
		names = append(names, element.String())
	}
	text := strings.Join(names, ", ")
	if more := len(list) - len(names); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

// InOrder runs steps until one fails.
func InOrder(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}
