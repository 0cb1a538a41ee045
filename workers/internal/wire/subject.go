package wire

import (
	"fmt"
	"regexp"
)

// Queue is the queue group in which a handler's replicas share the work.
const Queue = "lastrites"

// Subject is where the named handler is asked.
func Subject(name string) string { return "lastrites.handlers." + name }

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*(\.[A-Za-z0-9_-]+)*$`)

// CheckName refuses a name that would act as a wildcard or break a subject.
func CheckName(name string) error {
	if len(name) > 253 || !validName.MatchString(name) {
		return fmt.Errorf("%q cannot name a handler: use letters, digits and hyphens", name)
	}
	return nil
}
