package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
)

// diagnoser writes remedies that reach the same cluster, as the same user, as
// this command does. It comes with the client that it reads through.
func (a *app) diagnoser() (diagnose.Diagnoser, *kube.Client, error) {
	known, err := a.catalog()
	if err != nil {
		return diagnose.Diagnoser{}, nil, err
	}
	client, err := a.client()
	d := diagnose.Diagnoser{Client: client, Catalog: known, Command: a.name}
	for _, flag := range []struct{ name, value string }{
		{"kubeconfig", *a.kubeFlags.KubeConfig}, {"context", *a.kubeFlags.Context},
		{"cluster", *a.kubeFlags.ClusterName}, {"server", *a.kubeFlags.APIServer}, {"user", *a.kubeFlags.AuthInfoName},
	} {
		if flag.value != "" {
			d.Flags = append(d.Flags, "--"+flag.name+"="+flag.value)
		}
	}
	if a.catalogFile != "" {
		d.OwnFlags = []string{"--catalog=" + a.catalogFile}
	}
	return d, client, err
}

// target reads the object that TYPE/NAME or TYPE NAME names, with its body. It
// is being deleted, or stranded in a namespace that is gone. The error for a
// missing object is a [kube.ErrNotFound], and for a live one a
// [diagnose.ErrNotTerminating].
func (a *app) target(ctx context.Context, diagnoser diagnose.Diagnoser, args []string) (*kube.Object, error) {
	typeName, name, err := splitTarget(args)
	if err != nil {
		return nil, err
	}
	namespace, err := a.namespace()
	if err != nil {
		return nil, err
	}
	return diagnoser.Target(ctx, typeName, namespace, name)
}

func splitTarget(args []string) (typeName, name string, err error) {
	words := strings.Split(strings.Join(args, "/"), "/")
	if len(words) != 2 || words[0] == "" || words[1] == "" {
		return "", "", errors.New("name one object, as TYPE/NAME or TYPE NAME: for example namespace/staging, or pvc data -n orders")
	}
	return words[0], words[1], nil
}
