package wire

import (
	"fmt"
	"regexp"
)

// Queue is the queue group in which a handler's replicas share the work.
const Queue = "lastrites"

// Subject is where the named handler is asked.
func Subject(name string) string { return "lastrites.handlers." + name }

var validName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

// CheckName refuses a name that no rule can give, wildcards included.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%q cannot name a handler: use up to 63 lower-case letters, digits and inner hyphens", name)
	}
	return nil
}
