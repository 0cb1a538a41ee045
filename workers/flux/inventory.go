package flux

import (
	"fmt"
	"strings"

	"github.com/lastrites/lastrites/internal/related"
)

// inventory is what a Flux controller last applied. Whoever may write the status can forge it, so it only nominates.
type inventory struct {
	Entries []struct {
		ID      string `json:"id"`
		Version string `json:"v"`
	} `json:"entries"`
}

func (i inventory) keys() ([]related.Key, error) {
	keys := make([]related.Key, len(i.Entries))
	for n, entry := range i.Entries {
		key, ok := parseID(entry.ID)
		if !ok {
			return nil, fmt.Errorf("entry %d of status.inventory is not NAMESPACE_NAME_GROUP_KIND", n+1)
		}
		key.Version = entry.Version
		keys[n] = key
	}
	return keys, nil
}

// parseID reads an ID as Flux does, to which "__" in a name is always a colon.
func parseID(id string) (key related.Key, ok bool) {
	parts := strings.Split(id, "_")
	group := len(parts) - 2
	if group < 2 {
		return key, false
	}
	name := strings.ReplaceAll(strings.Join(parts[1:group], "_"), "__", ":")
	key = related.Key{Namespace: parts[0], Name: name, Group: parts[group], Kind: parts[group+1]}
	return key, name != "" && key.Kind != ""
}
