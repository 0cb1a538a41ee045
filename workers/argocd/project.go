package argocd

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/gobwas/glob"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

type projectFields struct {
	Spec project `json:"spec"`
}

// project is the limits that an administrator has set to an Application.
type project struct {
	Destinations     []destination `json:"destinations"`
	SourceNamespaces []string      `json:"sourceNamespaces"`
	OnlyOwnClusters  bool          `json:"permitOnlyProjectScopedClusters"`
	// NamespacedAllowed allows all if it is nil, and none if it is empty.
	NamespacedAllowed []kindPattern `json:"namespaceResourceWhitelist"`
	NamespacedDenied  []kindPattern `json:"namespaceResourceBlacklist"`
	ClusterAllowed    []kindPattern `json:"clusterResourceWhitelist"`
	ClusterDenied     []kindPattern `json:"clusterResourceBlacklist"`
	Accounts          []account     `json:"destinationServiceAccounts"`
}

type kindPattern struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	Name  string `json:"name"`
}

type account struct {
	Server    string `json:"server"`
	Namespace string `json:"namespace"`
	// Name is NAME or NAMESPACE:NAME.
	Name string `json:"defaultServiceAccount"`
}

// readProject gives the Application's project as Argo CD applies it to this cluster.
func (c *cascade) readProject(ctx context.Context) (project, error) {
	name := projectName(c.app)
	own, err := c.findProject(ctx, name)
	if err != nil {
		return project{}, err
	}
	if own == nil {
		return project{}, backend.Refuse("AppProject %s/%s, which sets its limits, does not exist; create it again or, "+
			"if Argo CD's namespace is another, set the config's namespace", c.config.Namespace, name)
	}
	p := own.Fields.Spec
	if c.app.Namespace != c.config.Namespace && !p.admits(c.app.Namespace) {
		return project{}, backend.Refuse("the sourceNamespaces of %s do not admit an Application in %s", own, c.app.Namespace)
	}
	switch {
	case c.local.project == name:
		// The registration's own namespaces still bound it.
		p.Destinations = append(p.Destinations, destination{Server: localServer, Namespace: "*"})
	case p.OnlyOwnClusters:
		return project{}, backend.Refuse("%s permits only clusters that are scoped to it, and this one is not", own)
	}
	for _, global := range c.settings.globalProjects {
		selector, err := metav1.LabelSelectorAsSelector(&global.Selector)
		if err != nil {
			return project{}, backend.Refuse("read the labelSelector of the global project %s: %w", global.Name, err)
		}
		if global.Name == name || !selector.Matches(labels.Set(own.Labels)) {
			continue
		}
		more, err := c.findProject(ctx, global.Name)
		if err != nil {
			return project{}, err
		}
		if more == nil {
			return project{}, backend.Refuse("the global project %s, which adds to the limits of %s, does not exist", global.Name, own)
		}
		p.add(more.Fields.Spec)
	}
	return p, nil
}

func (c *cascade) findProject(ctx context.Context, name string) (*backend.Object[projectFields], error) {
	return backend.Find[projectFields](ctx, c.Cluster, c.projectKey(name))
}

func (c *cascade) projectKey(name string) related.Key {
	return related.Key{Group: group, Kind: projectKind.Kind, Namespace: c.config.Namespace, Name: name}
}

func (p *project) add(global project) {
	p.Destinations = append(p.Destinations, global.Destinations...)
	p.NamespacedAllowed = append(p.NamespacedAllowed, global.NamespacedAllowed...)
	p.NamespacedDenied = append(p.NamespacedDenied, global.NamespacedDenied...)
	p.ClusterAllowed = append(p.ClusterAllowed, global.ClusterAllowed...)
	p.ClusterDenied = append(p.ClusterDenied, global.ClusterDenied...)
	p.Accounts = append(p.Accounts, global.Accounts...)
}

// admits takes a pattern between slashes as a regular expression.
func (p *project) admits(namespace string) bool {
	return slices.ContainsFunc(p.SourceNamespaces, func(pattern string) bool {
		if len(pattern) > 1 && strings.HasPrefix(pattern, "/") && strings.HasSuffix(pattern, "/") {
			matched, _ := regexp.MatchString(pattern[1:len(pattern)-1], namespace)
			return matched
		}
		return globMatches(pattern, namespace)
	})
}

func (p *project) permits(object related.Key, cluster registration) bool {
	if object.Namespace == "" {
		return listed(p.ClusterAllowed, object) && !listed(p.ClusterDenied, object)
	}
	return p.permitsNamespaced(object) && p.permitsDestination(cluster, object.Namespace)
}

func (p *project) permitsNamespaced(object related.Key) bool {
	return (p.NamespacedAllowed == nil || listed(p.NamespacedAllowed, object)) && !listed(p.NamespacedDenied, object)
}

// mayPermit reports whether the project could permit an object of a kind that was not listed.
func (p *project) mayPermit(gap related.Gap) bool {
	kind := related.Key{Group: gap.Group, Kind: gap.Kind}
	// An allowance counts whatever its name, and whatever its kind if that is unknown. A denial has to cover them all.
	allows := func(pattern kindPattern) bool {
		return pathMatches(pattern.Group, kind.Group) && (kind.Kind == "" || pathMatches(pattern.Kind, kind.Kind))
	}
	namespaced := (p.NamespacedAllowed == nil || slices.ContainsFunc(p.NamespacedAllowed, allows)) && !listed(p.NamespacedDenied, kind)
	clusterScoped := slices.ContainsFunc(p.ClusterAllowed, allows) && !listed(p.ClusterDenied, kind)
	switch {
	case gap.Kind == "":
		return namespaced || clusterScoped
	case gap.Namespaced:
		return namespaced
	}
	return clusterScoped
}

// permitsDestination needs one destination that matches, and none that denies. A pattern that starts with "!" matches all
// that the rest of it does not, and denies what it does.
func (p *project) permitsDestination(cluster registration, namespace string) (permitted bool) {
	for _, to := range p.Destinations {
		name, nameDenied := matchOrDeny(to.Name, cluster.name)
		server, serverDenied := matchOrDeny(to.Server, cluster.server)
		inside, insideDenied := matchOrDeny(to.Namespace, namespace)
		switch {
		case (name || server) && inside:
			permitted = true
		case nameDenied, serverDenied && inside, insideDenied && server:
			return false
		}
	}
	return permitted
}

func matchOrDeny(pattern, text string) (matches, denies bool) {
	rest, negated := strings.CutPrefix(pattern, "!")
	matches = text != "" && globMatches(rest, text) != negated
	return matches, negated && !matches
}

// accountFor is whom Argo CD impersonates for an Application, if the project names anyone.
func (p *project) accountFor(app *application) (related.Key, bool) {
	namespace := app.Fields.Spec.Destination.Namespace
	for _, a := range p.Accounts {
		if !globMatches(a.Server, localServer) || !globMatches(a.Namespace, namespace) {
			continue
		}
		home, name, qualified := strings.Cut(a.Name, ":")
		if !qualified {
			home, name = cmp.Or(namespace, app.Namespace), a.Name
		}
		return related.Key{Kind: "ServiceAccount", Namespace: home, Name: name}, home != "" && name != ""
	}
	return related.Key{}, false
}

func listed(patterns []kindPattern, object related.Key) bool {
	return slices.ContainsFunc(patterns, func(pattern kindPattern) bool {
		return pathMatches(pattern.Group, object.Group) && pathMatches(pattern.Kind, object.Kind) &&
			(pattern.Name == "" || pathMatches(pattern.Name, object.Name))
	})
}

// Argo CD has one syntax of patterns for kinds, and another for the rest. In both, a malformed one matches nothing.
func pathMatches(pattern, text string) bool {
	matched, _ := path.Match(pattern, text)
	return matched
}

func globMatches(pattern, text string) bool {
	compiled, err := glob.Compile(pattern)
	return err == nil && compiled.Match(text)
}

func anyGlobMatches(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return globMatches(pattern, text) })
}
