// Package cloud makes the calls to AWS that the aws handler needs.
//
// The SDK finds the credentials and signs. The requests are formed here, since
// its EC2 client alone takes longer to compile than the product may grow by.
package cloud

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/cenkalti/backoff/v4"

	"github.com/lastrites/lastrites/workers/internal/backend"
)

const (
	maxReply   = 64 << 20
	retries    = 3
	firstPause = 200 * time.Millisecond
)

// api is one of AWS's Query APIs.
type api struct {
	// name is in its host name, its signatures and its IAM actions.
	name    string
	version string
	// sdkID is what the SDK's settings call it.
	sdkID string
	// cursor is the parameter that asks for a further page.
	cursor string
}

var (
	stsAPI     = api{name: "sts", version: "2011-06-15", sdkID: "STS"}
	ec2API     = api{name: "ec2", version: "2016-11-15", sdkID: "EC2", cursor: "NextToken"}
	classicAPI = api{name: "elasticloadbalancing", version: "2012-06-01", sdkID: "Elastic Load Balancing"}
	elbAPI     = api{name: "elasticloadbalancing", version: "2015-12-01", sdkID: "Elastic Load Balancing v2", cursor: "Marker"}
)

// Client calls one region. It is safe for concurrent use, and renews its credentials.
type Client struct {
	config    aws.Config
	signer    *signer.Signer
	endpoints map[api]string
}

// New reads the SDK's usual environment, and sends nothing yet.
func New(ctx context.Context, region string, options ...func(*config.LoadOptions) error) (*Client, error) {
	transport := awshttp.NewBuildableClient().WithTimeout(backend.DefaultTimeout)
	options = append([]func(*config.LoadOptions) error{config.WithRegion(region), config.WithHTTPClient(transport)}, options...)
	loaded, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, backend.MissingCredentials("read the AWS settings: %w", err)
	}
	c := &Client{config: loaded, signer: signer.NewSigner(), endpoints: map[api]string{}}
	for _, service := range []api{stsAPI, ec2API, classicAPI, elbAPI} {
		c.endpoints[service], err = endpointOf(ctx, loaded, service)
		if err != nil {
			return nil, backend.Refuse("find the endpoint of %s in %s: %w", service.sdkID, region, err)
		}
	}
	return c, nil
}

// Account is the one that the credentials belong to.
func (c *Client) Account(ctx context.Context) (string, error) {
	var reply struct {
		Account string `xml:"GetCallerIdentityResult>Account"`
	}
	err := c.call(ctx, stsAPI, "GetCallerIdentity", nil, &reply)
	return reply.Account, err
}

// call repeats a request that was throttled, or that AWS failed at. reply may be nil.
func (c *Client) call(ctx context.Context, service api, action string, params url.Values, reply any) error {
	form := url.Values{"Action": {action}, "Version": {service.version}}
	maps.Copy(form, params)
	pauses := backoff.WithMaxRetries(backoff.NewExponentialBackOff(backoff.WithInitialInterval(firstPause)), retries)
	body, err := backoff.RetryWithData(func() ([]byte, error) {
		body, err := c.send(ctx, service, form)
		if failure, answered := errors.AsType[*Error](err); err == nil || answered && failure.passes() {
			return body, err
		}
		return nil, backoff.Permanent(err)
	}, backoff.WithContext(pauses, ctx))
	if err != nil {
		return fmt.Errorf("%s:%s: %w", service.name, action, err)
	}

	// Any other document would read as an empty list.
	var root struct{ XMLName xml.Name }
	if xml.Unmarshal(body, &root) != nil || root.XMLName.Local != action+"Response" {
		return fmt.Errorf("%s:%s: the reply is not one of AWS's; check the endpoint", service.name, action)
	}
	if reply == nil {
		return nil
	}
	return xml.Unmarshal(body, reply)
}

func (c *Client) send(ctx context.Context, service api, form url.Values) ([]byte, error) {
	credentials, err := c.credentials(ctx)
	if err != nil {
		return nil, err
	}
	request, err := c.signed(ctx, credentials, service, form.Encode())
	if err != nil {
		return nil, err
	}
	response, err := c.config.HTTPClient.Do(request)
	if err != nil {
		return nil, backend.TransportError(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("the reply broke off: %w", err)
	case len(body) > maxReply:
		return nil, fmt.Errorf("%w: over %d bytes", backend.ErrReplyTooLarge, maxReply)
	case response.StatusCode != http.StatusOK:
		return nil, errorIn(response.StatusCode, body, credentials)
	}
	return body, nil
}

func (c *Client) credentials(ctx context.Context) (aws.Credentials, error) {
	credentials, err := c.config.Credentials.Retrieve(ctx)
	// The SDK's error quotes all that the process printed.
	if _, ofProcess := errors.AsType[*processcreds.ProviderError](err); ofProcess {
		err = errors.New("the profile's credential_process failed, or printed something else; run it to see why")
	}
	if err != nil {
		return aws.Credentials{}, backend.MissingCredentials("find AWS credentials: %w", err)
	}
	return credentials, nil
}

func (c *Client) signed(ctx context.Context, credentials aws.Credentials, service api, body string) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoints[service], strings.NewReader(body))
	if err != nil {
		return nil, backend.Refuse("the endpoint of %s is not a URL", service.sdkID)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("User-Agent", "lastrites")
	digest := sha256.Sum256([]byte(body))
	return request, c.signer.SignHTTP(ctx, credentials, request, hex.EncodeToString(digest[:]), service.name, c.config.Region, time.Now())
}

// page is one reply of a list. Its cursor is empty on the last.
type page[T any] interface {
	Content() (items []T, cursor string)
}

// list has every page, or fails.
func list[P page[T], T any](ctx context.Context, c *Client, service api, action string, params url.Values) (all []T, err error) {
	for {
		var reply P
		if err := c.call(ctx, service, action, params, &reply); err != nil {
			return nil, err
		}
		items, cursor := reply.Content()
		all = append(all, items...)
		if cursor == "" {
			return all, nil
		}
		params.Set(service.cursor, cursor)
	}
}
