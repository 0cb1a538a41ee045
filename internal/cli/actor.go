package cli

import (
	"context"
	"os/user"

	"github.com/lastrites/lastrites/internal/kube"
)

// actor names the person for the ledger: as the cluster knows them, or else as
// this machine does. The client may be nil.
func actor(ctx context.Context, client *kube.Client) string {
	if client != nil {
		if name, err := client.User(ctx); err == nil {
			return name
		}
	}
	if local, err := user.Current(); err == nil {
		return "local:" + local.Username
	}
	return "local:unknown"
}
