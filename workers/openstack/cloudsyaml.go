package openstack

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"go.yaml.in/yaml/v3"

	"github.com/lastrites/lastrites/workers/internal/backend"
)

// login is everything that is taken from a Secret.
type login struct {
	source  backend.SecretName
	authURL string
	// region is the object's, or else namedRegion, which is the Secret's.
	region, namedRegion string
	endpoints           gophercloud.Availability
	auth                tokens.AuthOptions
	tls                 *tls.Config
}

// cloudEntry is the part of a clouds.yaml that is safe to honour. gophercloud's
// own parser would open the files named in cacert, cert and key, and fall back
// to our environment: both are ours, not the tenant's.
type cloudEntry struct {
	Auth         authEntry `yaml:"auth"`
	RegionName   string    `yaml:"region_name"`
	Interface    string    `yaml:"interface"`
	EndpointType string    `yaml:"endpoint_type"`
	Verify       *bool     `yaml:"verify"`
}

type authEntry struct {
	AuthURL  string `yaml:"auth_url"`
	Username string `yaml:"username"`
	UserID   string `yaml:"user_id"`
	Password string `yaml:"password"`
	Token    string `yaml:"token"`

	CredentialID     string `yaml:"application_credential_id"`
	CredentialName   string `yaml:"application_credential_name"`
	CredentialSecret string `yaml:"application_credential_secret"`

	ProjectID   string `yaml:"project_id"`
	ProjectName string `yaml:"project_name"`
	TrustID     string `yaml:"trust_id"`

	UserDomainID      string `yaml:"user_domain_id"`
	UserDomainName    string `yaml:"user_domain_name"`
	ProjectDomainID   string `yaml:"project_domain_id"`
	ProjectDomainName string `yaml:"project_domain_name"`
	DomainID          string `yaml:"domain_id"`
	DomainName        string `yaml:"domain_name"`
	DefaultDomain     string `yaml:"default_domain"`
}

var yamlLine = regexp.MustCompile(`line \d+`)

// parseLogin reads a Secret's data. Its errors continue a sentence about the
// Secret, and quote none of its content.
func parseLogin(data map[string][]byte, cloudName string) (*login, error) {
	text, present := data["clouds.yaml"]
	if !present {
		return nil, errors.New("has no key clouds.yaml")
	}
	var file struct {
		Clouds map[string]*cloudEntry `yaml:"clouds"`
	}
	if err := yaml.Unmarshal(text, &file); err != nil {
		return nil, fmt.Errorf("has a clouds.yaml that does not parse (%s)", cmp.Or(yamlLine.FindString(err.Error()), "line 1"))
	}
	entry := file.Clouds[cloudName]
	if entry == nil {
		return nil, fmt.Errorf("has no cloud %q in its clouds.yaml", cloudName)
	}

	authURL, err := keystoneURL(entry.Auth.AuthURL)
	if err != nil {
		return nil, fmt.Errorf("has an auth_url that %w", err)
	}
	parsed := &login{
		authURL:     authURL,
		namedRegion: entry.RegionName,
		endpoints:   gophercloud.Availability(strings.TrimSuffix(cmp.Or(entry.EndpointType, entry.Interface, "public"), "URL")),
		auth:        entry.Auth.options(),
		tls:         &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: entry.Verify != nil && !*entry.Verify},
	}
	scope, scopeErr := parsed.auth.ToTokenV3ScopeMap()
	_, err = parsed.auth.ToTokenV3CreateMap(scope)
	if err := cmp.Or(err, scopeErr); err != nil {
		return nil, fmt.Errorf("has an incomplete login for cloud %q: %w", cloudName, err)
	}
	// Like the provider, trust the system's roots if cacert holds no certificate.
	if roots := x509.NewCertPool(); roots.AppendCertsFromPEM(data["cacert"]) {
		parsed.tls.RootCAs = roots
	}
	return parsed, nil
}

// options picks one way to log in. Files that Horizon writes give both the ID
// and the name of things, and Keystone takes only one.
func (a authEntry) options() tokens.AuthOptions {
	options := tokens.AuthOptions{UserID: a.UserID}
	if a.UserID == "" {
		options.Username = a.Username
		options.DomainID, options.DomainName = a.domain(a.UserDomainID, a.UserDomainName)
	}
	switch {
	case a.CredentialSecret != "":
		// An application credential carries its own scope.
		options.ApplicationCredentialID, options.ApplicationCredentialName = a.CredentialID, a.CredentialName
		options.ApplicationCredentialSecret = a.CredentialSecret
		return options
	case a.Token != "":
		options = tokens.AuthOptions{TokenID: a.Token}
	default:
		options.Password = a.Password
	}

	switch {
	case a.TrustID != "":
		options.Scope.TrustID = a.TrustID
	case a.ProjectID != "":
		options.Scope.ProjectID = a.ProjectID
	case a.ProjectName != "":
		options.Scope.ProjectName = a.ProjectName
		options.Scope.DomainID, options.Scope.DomainName = a.domain(a.ProjectDomainID, a.ProjectDomainName)
	}
	return options
}

// domain gives either an ID or a name: the one asked for, else the general one.
func (a authEntry) domain(id, name string) (string, string) {
	if id == "" && name == "" {
		id, name = a.DomainID, a.DomainName
	}
	if id == "" && name != "" {
		return "", name
	}
	return cmp.Or(id, a.DefaultDomain), ""
}

// keystoneURL gives the one spelling of an auth_url, which ends in /v3.
func keystoneURL(text string) (string, error) {
	base, err := plainURL(strings.TrimSpace(text))
	return strings.TrimSuffix(base, "/v3") + "/v3", err
}

// plainURL accepts a URL that paths can be appended to. With a query or a
// fragment, whoever wrote it would choose the whole path of our requests.
func plainURL(text string) (string, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || parsed.User != nil || strings.ContainsAny(text, "?#") ||
		(parsed.Scheme != "http" && parsed.Scheme != "https") {
		return "", errors.New("must be an http:// or https:// URL with no user, query or fragment")
	}
	return strings.TrimRight(text, "/"), nil
}
