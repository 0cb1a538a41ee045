package related

import "fmt"

// IncompleteError is a search's, where some kinds could not be listed.
type IncompleteError struct {
	// Gaps has at least one.
	Gaps []Gap
}

func (e *IncompleteError) Error() string {
	if len(e.Gaps) == 1 {
		return e.Gaps[0].Err.Error()
	}
	return fmt.Sprintf("%s (and %d more that cannot be listed)", e.Gaps[0].Err, len(e.Gaps)-1)
}

func (e *IncompleteError) Unwrap() error { return e.Gaps[0].Err }

// Gap is a kind whose objects are unknown. Kind is empty where not even the group's kinds are known.
type Gap struct {
	Group, Kind string
	Namespaced  bool
	Err         error
}
