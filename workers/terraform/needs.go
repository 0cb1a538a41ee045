package terraform

import (
	"encoding/json"

	"github.com/lastrites/lastrites/internal/related"
)

// StateOf names the Secrets and the Lease that hold an object's state, so that
// the credential guard can keep them until the cleanup.
func (handler) StateOf(body json.RawMessage) []related.Key {
	o, err := decodeObject(body)
	if err != nil {
		return nil
	}
	c := cleanup{where: locate(o)}
	if c.where.suffix == "" {
		return nil
	}
	state := related.Key{Kind: "Secret", Namespace: c.where.namespace, Name: c.where.secret()}
	parts := state
	parts.Name += "-part-*"
	return []related.Key{state, parts, c.leaseKey()}
}
