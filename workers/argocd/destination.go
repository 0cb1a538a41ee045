package argocd

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

const (
	localServer = "https://kubernetes.default.svc"
	localName   = "in-cluster"
)

// registration is a cluster as Argo CD knows it, from a Secret or by default.
type registration struct {
	name, server string
	// project, if set, may use the cluster without listing it.
	project string
	// namespaces, if set, are all that Argo CD sees, besides cluster-scoped objects if clusterResources is.
	namespaces       []string
	clusterResources bool
}

// clusterSecret leaves out the key config, which holds the credentials.
type clusterSecret struct {
	Data struct {
		Name             []byte `json:"name"`
		Server           []byte `json:"server"`
		Project          []byte `json:"project"`
		Namespaces       []byte `json:"namespaces"`
		ClusterResources []byte `json:"clusterResources"`
	} `json:"data"`
}

func readRegistrations(ctx context.Context, cluster related.Kubernetes, namespace string) (all []registration, err error) {
	key := related.Key{Kind: "Secret", Namespace: namespace}
	secrets, err := backend.List[clusterSecret](ctx, cluster, key, "argocd.argoproj.io/secret-type=cluster")
	for _, secret := range secrets {
		data := secret.Fields.Data
		all = append(all, registration{
			name: string(data.Name), server: strings.TrimRight(string(data.Server), "/"), project: string(data.Project),
			namespaces:       strings.Fields(strings.ReplaceAll(string(data.Namespaces), ",", " ")),
			clusterResources: string(data.ClusterResources) == "true",
		})
	}
	return all, err
}

// localRegistration refuses any other destination: what is missing here says nothing of another cluster.
func localRegistration(to destination, registered []registration) (registration, error) {
	if (to.Name == "") == (to.Server == "") {
		return registration{}, backend.Refuse("its destination needs one of name and server, so it is unknown where it deployed")
	}
	if serverOf(to, registered) != localServer {
		return registration{}, backend.Refuse("its destination %q is not known to be this cluster, and no other is reached; "+
			"delete its objects there, then strip the finalizer", cmp.Or(to.Name, to.Server))
	}
	if i := slices.IndexFunc(registered, func(r registration) bool { return r.server == localServer }); i >= 0 {
		return registered[i], nil
	}
	return registration{name: localName, server: localServer}, nil
}

// serverOf is empty for a name that no cluster has, or several do.
func serverOf(to destination, registered []registration) string {
	if to.Server != "" {
		return strings.TrimRight(to.Server, "/")
	}
	named := slices.DeleteFunc(slices.Clone(registered), func(r registration) bool { return r.name != to.Name })
	switch {
	case len(named) == 1:
		return named[0].server
	case len(named) == 0 && to.Name == localName:
		return localServer
	}
	return ""
}

// sees reports whether Argo CD watches a namespace, which is empty for cluster-scoped objects.
func (r registration) sees(namespace string) bool {
	if namespace == "" {
		return len(r.namespaces) == 0 || r.clusterResources
	}
	return len(r.namespaces) == 0 || slices.Contains(r.namespaces, namespace)
}
