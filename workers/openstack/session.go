package openstack

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

// service is an entry of Keystone's catalog.
type service struct {
	name string
	// types are its names in the catalog.
	types []string
	// prefix is the API version, where the catalog's URL leaves it out.
	prefix       string
	microversion string
}

var (
	// 2.9 is the first microversion that shows whether a server is locked.
	nova    = &service{name: "Nova", types: []string{"compute"}, microversion: "2.9"}
	neutron = &service{name: "Neutron", types: []string{"network"}, prefix: "/v2.0"}
	cinder  = &service{name: "Cinder", types: []string{"block-storage", "volumev3"}}
	octavia = &service{name: "Octavia", types: []string{"load-balancer"}, prefix: "/v2.0"}
)

// session is one login to one project.
type session struct {
	*login
	project  string
	provider *gophercloud.ProviderClient
	catalog  *tokens.ServiceCatalog
}

func logIn(ctx context.Context, l *login, timeout time.Duration) (*session, error) {
	s := &session{login: l, provider: &gophercloud.ProviderClient{HTTPClient: httpClient(l, timeout)}}
	s.provider.UserAgent.Prepend("lastrites")
	if err := s.authenticate(ctx); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *session) close() { s.provider.HTTPClient.CloseIdleConnections() }

// authenticate quotes nothing of a failed reply: until it succeeds, the server
// may be anything that a tenant has pointed us at.
func (s *session) authenticate(ctx context.Context) error {
	action := fmt.Sprintf("log in at %s with %s", s.authURL, s.source)
	reply := tokens.Create(ctx, &gophercloud.ServiceClient{ProviderClient: s.provider, Endpoint: s.authURL + "/"}, &s.auth)
	switch status := statusOf(reply.Err); status {
	case 0:
		if reply.Err != nil {
			return noReply(action, reply.Err)
		}
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound:
		// A deleted application credential gives 404. Trying again could lock the account.
		return workers.Terminal(workers.CredentialsRejected,
			fmt.Errorf("%s: rejected with status %d; correct the Secret and replay", action, status))
	default:
		return failed(status, fmt.Errorf("%s: status %d", action, status))
	}

	project, projectErr := reply.ExtractProject()
	catalog, catalogErr := reply.ExtractServiceCatalog()
	if projectErr != nil || catalogErr != nil || project == nil || !validID.MatchString(project.ID) {
		return workers.Terminal(workers.CredentialsRejected,
			fmt.Errorf("%s: the reply is not a token for a project; name one in clouds.yaml", action))
	}
	s.project, s.catalog = project.ID, catalog
	return s.provider.SetTokenAndAuthResult(reply)
}

func (s *session) client(ctx context.Context, svc *service) (*gophercloud.ServiceClient, error) {
	listed, err := openstack.V3Endpoint(ctx, s.provider, s.catalog,
		gophercloud.EndpointOpts{Type: svc.types[0], Aliases: svc.types[1:], Region: s.region, Availability: s.endpoints})
	if err != nil {
		return nil, backend.Refuse("%s is not in the catalog of %s for region %q and interface %q, so what it holds is unknown; "+
			"correct the catalog, or region_name or interface in %s, then replay", svc.name, s.authURL, s.region, s.endpoints, s.source)
	}
	base, err := plainURL(listed)
	if err != nil {
		return nil, backend.Refuse("the endpoint that %s gives for %s %w", s.authURL, svc.name, err)
	}
	if svc.prefix != "" {
		base = strings.TrimSuffix(strings.TrimSuffix(base, svc.prefix), "/v2") + svc.prefix
	}
	return &gophercloud.ServiceClient{ProviderClient: s.provider, Endpoint: base + "/", Type: svc.types[0],
		Microversion: svc.microversion}, nil
}

// String names the project for messages.
func (s *session) String() string { return fmt.Sprintf("project %s at %s", s.project, s.authURL) }
