package wire

import (
	"fmt"
	"regexp"
)

// Queue is the queue group in which a handler's replicas share the work.
const Queue = "lastrites"

// Subject is where the named handler is asked, if it serves one cluster. With no
// cluster, it is where a handler that was told none is asked.
func Subject(name, cluster string) string {
	if cluster == "" {
		return "lastrites.handlers." + name
	}
	return "lastrites.handlers." + name + "." + cluster
}

var validCluster = regexp.MustCompile(`^[\w-]+$`)

// CheckCluster refuses an ID that is not one token of a subject, or is a wildcard.
func CheckCluster(id string) error {
	if !validCluster.MatchString(id) {
		return fmt.Errorf("%q is not a cluster ID, which is the UID of the kube-system namespace", id)
	}
	return nil
}

var validName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

// CheckName refuses a name that no rule can give, wildcards included.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%q cannot name a handler: use up to 63 lower-case letters, digits and inner hyphens", name)
	}
	return nil
}
