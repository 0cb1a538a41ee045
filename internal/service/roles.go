package service

import (
	"errors"
	"fmt"
	"strings"
)

// Roles says which parts of the pipeline a process runs.
type Roles struct{ Watcher, Workers, DeadLetter, Guard bool }

// ParseRoles reads the value of --roles.
func ParseRoles(names []string) (Roles, error) {
	var roles Roles
	for _, name := range names {
		switch strings.TrimSpace(name) {
		case "watcher":
			roles.Watcher = true
		case "workers":
			roles.Workers = true
		case "deadletter":
			roles.DeadLetter = true
		case "guard":
			roles.Guard = true
		default:
			return roles, fmt.Errorf("unknown role %q: use watcher, workers, deadletter or guard", name)
		}
	}
	if roles == (Roles{}) {
		return roles, errors.New("there is nothing to run: give at least one of the roles watcher, workers, deadletter and guard")
	}
	return roles, nil
}

func (r Roles) String() string {
	var names []string
	if r.Watcher {
		names = append(names, "watcher")
	}
	if r.Workers {
		names = append(names, "workers")
	}
	if r.DeadLetter {
		names = append(names, "deadletter")
	}
	if r.Guard {
		names = append(names, "guard")
	}
	return strings.Join(names, ",")
}
