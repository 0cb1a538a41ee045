// Package capability is how a built-in handler declares itself, and what it may be able to do besides cleaning.
package capability

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers"
)

// ConfigChecker is a handler that can reject a rule's config when the policy
// is loaded, instead of when an object is stuck.
type ConfigChecker interface {
	// CheckConfig names the field at fault. It uses no network and no file.
	CheckConfig(config json.RawMessage) error
}

// MissingConfigError is a [ConfigChecker]'s answer to a config that lacks keys which have no default.
type MissingConfigError struct{ Keys []string }

func (e MissingConfigError) Error() string {
	var lacks []string
	for _, key := range e.Keys {
		lacks = append(lacks, fmt.Sprintf("field %q is required", key))
	}
	return strings.Join(lacks, "; ")
}

// Configurable is a handler whose config can be given key by key, with --handler-config.
type Configurable interface {
	// ConfigType is the struct that its config is decoded into.
	ConfigType() reflect.Type
}

// Planner is a handler that can say what it would delete.
type Planner interface {
	// Plan lists what Clean would delete now, and changes nothing.
	Plan(ctx context.Context, req workers.Request) ([]workers.Resource, error)
}

// Retrier is a handler that can finish a cleanup after the finalizer was
// stripped.
type Retrier interface {
	// Retry deletes the recorded orphans and nothing that it would have to
	// search for. req.Body is the ledger's snapshot. It refuses a resource
	// that a live object now claims, and otherwise answers as Clean does.
	Retry(ctx context.Context, req workers.Request, orphans []workers.Resource) (workers.Result, error)
}

// StateKeeper is a handler whose cleanup needs objects that no field path in
// the catalog can name. The credential guard keeps them until then.
type StateKeeper interface {
	// StateOf names them. A name may end in "*".
	StateOf(body json.RawMessage) []related.Key
}
