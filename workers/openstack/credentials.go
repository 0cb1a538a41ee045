package openstack

import (
	"cmp"
	"context"
	"net/url"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/lastrites/lastrites/internal/related"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// identity is an object's identityRef.
type identity struct {
	// Type is "Secret", empty for the same, or "ClusterIdentity".
	Type      string `json:"type"`
	Name      string `json:"name"`
	CloudName string `json:"cloudName"`
	Region    string `json:"region"`

	// namespace is where a Machine of 2019 says that its Secret is.
	namespace string
}

// location says where IDs hold and which identity reaches them. An orphan
// record needs the second part once the OpenStackCluster that lent it is gone.
func (i identity) location(authURL string) string {
	query := url.Values{}
	for key, value := range map[string]string{"type": i.Type, "identity": i.Name, "cloud": i.CloudName, "region": i.Region} {
		if value != "" {
			query.Set(key, value)
		}
	}
	if len(query) == 0 {
		return authURL
	}
	return authURL + "?" + query.Encode()
}

// identityAt is the inverse of location.
func identityAt(location string) identity {
	parsed, err := url.Parse(location)
	if err != nil {
		return identity{}
	}
	query := parsed.Query()
	return identity{Type: query.Get("type"), Name: query.Get("identity"), CloudName: query.Get("cloud"), Region: query.Get("region")}
}

// credentials reads the object's own login or, only if there is none, the one
// that the rule binds to its namespace.
func (c *cleanup) credentials(ctx context.Context) (*login, error) {
	own, err := c.ownCredentials(ctx)
	fallback := backend.FallbackFor(c.config.FallbackCredentials, c.object.Namespace)
	if fallback == nil || !backend.LacksCredentials(err) {
		return own, err
	}
	c.note("used the rule's fall-back credentials, %s", fallback.Secret)
	lent, err := c.readLogin(ctx, fallback.Secret, fallback.CloudName)
	if err != nil {
		return nil, err
	}
	// Looking in the lent region instead would find nothing, and call that clean.
	if lent.namedRegion != "" && lent.region != lent.namedRegion {
		return nil, backend.Refuse("%s is in region %.80q, but the rule's fall-back credentials, %s, are for region %q; "+
			"restore its own Secret, or lend a login for that region, then replay", c.object, lent.region, lent.source, lent.namedRegion)
	}
	return lent, nil
}

func (c *cleanup) ownCredentials(ctx context.Context) (*login, error) {
	ref, namespace := c.identity, c.object.Namespace
	switch {
	case ref.Name == "":
		return nil, backend.NoCredentials("%s names no credentials and inherits none; bind fallbackCredentials to namespace %s in the rule",
			c.object, namespace)
	case ref.namespace != "" && ref.namespace != namespace:
		if backend.FallbackFor(c.config.FallbackCredentials, namespace) != nil {
			return nil, backend.NoCredentials("the Secret of %s is in another namespace", c.object)
		}
		return nil, backend.Refuse("%s names a Secret in namespace %q, and lastrites reads only its own; "+
			"bind fallbackCredentials to namespace %s in the rule",
			c.object, ref.namespace, namespace)
	case ref.Type == "ClusterIdentity":
		secret, err := c.clusterIdentitySecret(ctx, ref.Name)
		if err != nil {
			return nil, err
		}
		return c.readLogin(ctx, secret, ref.CloudName)
	case ref.Type != "" && ref.Type != "Secret":
		return nil, backend.Refuse("%s has credentials of unknown type %q", c.object, ref.Type)
	}

	own, err := c.readLogin(ctx, backend.SecretName{Namespace: namespace, Name: ref.Name}, ref.CloudName)
	if err == nil && c.config.AuthURLs != nil && !slices.Contains(c.config.AuthURLs, own.authURL) {
		return nil, backend.Refuse("%s names %s, which is not among the rule's authURLs", own.source, own.authURL)
	}
	return own, err
}

type clusterIdentity struct {
	Spec struct {
		SecretRef         backend.SecretName    `json:"secretRef"`
		NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`
	} `json:"spec"`
}

// clusterIdentitySecret follows an OpenStackClusterIdentity, which is an
// administrator's object, if it admits the object's namespace.
func (c *cleanup) clusterIdentitySecret(ctx context.Context, name string) (backend.SecretName, error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return backend.SecretName{}, backend.NoCredentials("%q cannot name an OpenStackClusterIdentity", name)
	}
	shared, err := backend.Find[clusterIdentity](ctx, c.kubernetes, providerKey("OpenStackClusterIdentity", "", name))
	if shared == nil {
		return backend.SecretName{}, cmp.Or(err, backend.NoCredentials("there is no OpenStackClusterIdentity %s; restore it", name))
	}
	spec := shared.Fields.Spec
	if spec.NamespaceSelector == nil {
		return spec.SecretRef, nil
	}

	selector, err := metav1.LabelSelectorAsSelector(spec.NamespaceSelector)
	if err != nil {
		return backend.SecretName{}, backend.Refuse("the namespaceSelector of %s: %w", shared, err)
	}
	namespace, err := backend.Find[struct{}](ctx, c.kubernetes, related.Key{Version: "v1", Kind: "Namespace", Name: c.object.Namespace})
	switch {
	case err != nil:
		return backend.SecretName{}, err
	case namespace == nil:
		return backend.SecretName{}, backend.NoCredentials("namespace %s is gone, so %s cannot be shown to admit it", c.object.Namespace, shared)
	case !selector.Matches(labels.Set(namespace.Labels)):
		return backend.SecretName{}, backend.Refuse("%s does not admit namespace %s", shared, c.object.Namespace)
	}
	return spec.SecretRef, nil
}

func (c *cleanup) readLogin(ctx context.Context, secret backend.SecretName, cloudName string) (*login, error) {
	data, err := backend.Secret(ctx, c.kubernetes, secret.Namespace, secret.Name)
	if err != nil {
		return nil, err
	}
	parsed, err := parseLogin(data, cloudName)
	if err != nil {
		return nil, backend.NoCredentials("%s %w", secret, err)
	}
	parsed.source = secret
	parsed.region = cmp.Or(c.identity.Region, parsed.namedRegion)
	return parsed, nil
}
