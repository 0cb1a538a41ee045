package notify

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/lastrites/lastrites/events"
)

const (
	sendTimeout = 10 * time.Second
	// Alertmanager forgets an alert that is not repeated. One that lastrites can
	// no longer repeat lasts through an ordinary outage.
	alertRefresh = time.Minute
	alertLife    = time.Hour
	alertPath    = "/api/v2/alerts"
)

// Config is whom to tell.
type Config struct {
	Sinks []Sink
	// Wait is how long a group must have stopped growing before it is sent.
	Wait time.Duration
}

// Sink is one receiver. Its URL is a credential, and is never logged or stored.
type Sink struct {
	kind, contentType string
	url               *url.URL
	route             route
	// refresh is how often a notice must be repeated, or zero.
	refresh time.Duration
	encode  func(n Notice, resolved bool) ([]byte, error)
}

// Settings has the URLs of each kind of sink. Its fields give their names to the LASTRITES_NOTIFY_ variables.
type Settings struct {
	Slack, Alertmanager, CloudEvents []string
	// Routes is the path of a file of further sinks, which each hear of some namespaces.
	Routes string
	Wait   time.Duration
	// AllowPlaintext lets a URL with a credential be http:// on another machine.
	AllowPlaintext bool `split_words:"true"`
}

// NewConfig checks the settings. No error repeats more of a URL than its host.
func NewConfig(settings Settings) (Config, error) {
	if settings.Wait < 0 {
		return Config{}, errors.New("--notify-wait cannot be negative")
	}
	everything := destinations{Slack: settings.Slack, Alertmanager: settings.Alertmanager, CloudEvents: settings.CloudEvents}
	sinks, err := everything.sinks(route{}, settings.AllowPlaintext)
	if err != nil {
		return Config{}, fmt.Errorf("--notify-%w", err)
	}
	routed, err := readRoutes(settings.Routes, settings.AllowPlaintext)
	if err != nil {
		return Config{}, fmt.Errorf("--notify-routes %s: %w", settings.Routes, err)
	}
	return Config{Sinks: append(sinks, routed...), Wait: settings.Wait}, nil
}

// Routed reports whether any sink hears of only some namespaces.
func (c Config) Routed() bool {
	return slices.ContainsFunc(c.Sinks, func(s Sink) bool { return s.route.selector != nil })
}

// destinations are URLs by the kind of sink.
type destinations struct {
	Slack        []string `json:"slack"`
	Alertmanager []string `json:"alertmanager"`
	CloudEvents  []string `json:"cloudEvents"`
}

// sinks fails with an error that starts with the kind of sink.
func (d destinations) sinks(to route, allowPlaintext bool) (sinks []Sink, _ error) {
	for _, kind := range []struct {
		Sink
		urls []string
		path string
	}{
		{Sink{kind: "slack", contentType: event.ApplicationJSON, encode: slackMessage}, d.Slack, ""},
		{Sink{kind: "alertmanager", contentType: event.ApplicationJSON, encode: alert, refresh: alertRefresh}, d.Alertmanager, alertPath},
		{Sink{kind: "cloudevents", contentType: events.ContentType, encode: cloudEvent}, d.CloudEvents, ""},
	} {
		kind.route = to
		for _, address := range kind.urls {
			address = strings.TrimSpace(address)
			if address == "" {
				continue
			}
			parsed, err := url.Parse(address)
			if err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
				return nil, fmt.Errorf("%s takes URLs that start with http:// or https://", kind.kind)
			}
			kind.url = parsed
			if !strings.HasSuffix(parsed.Path, kind.path) {
				kind.url = parsed.JoinPath(kind.path)
			}
			if kind.exposesCredential() && !allowPlaintext {
				return nil, fmt.Errorf("%s would send a credential to %s unencrypted: use https://, or give --notify-allow-plaintext",
					kind.kind, parsed.Host)
			}
			sinks = append(sinks, kind.Sink)
		}
	}
	return sinks, nil
}

// exposesCredential counts a login, a query, and a Slack webhook's path, which is its token.
func (s Sink) exposesCredential() bool {
	host := s.url.Hostname()
	if s.url.Scheme == "https" || host == "localhost" || net.ParseIP(host).IsLoopback() {
		return false
	}
	return s.kind == "slack" || s.url.User != nil || s.url.RawQuery != ""
}

func (s Sink) key() string {
	return fmt.Sprintf("%s-%.8x", s.kind, sha256.Sum256([]byte(s.route.name+s.url.String())))
}

// A redirect would turn the POST into a GET that passes for success.
var client = &http.Client{
	Timeout:       sendTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (s Sink) send(ctx context.Context, notice Notice, resolved bool) error {
	body, err := s.encode(notice, resolved)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", s.contentType)
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return refusal(response.StatusCode)
	}
	return nil
}

// refusal is the status of a sink that did not take a message.
type refusal int

func (r refusal) Error() string { return fmt.Sprintf("it answered %d", int(r)) }

// holdsUpOthers reports whether a failure would meet any other message too. A sink
// can refuse one message for what it says, with a 500 as well as with a 400.
func holdsUpOthers(err error) bool {
	status, refused := errors.AsType[refusal](err)
	return !refused || status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable
}

// slackMessage puts every name in a code block, where no client makes a link of it.
func slackMessage(n Notice, resolved bool) ([]byte, error) {
	heading := "lastrites: " + inert(n.Reason)
	lines := slices.Concat([]string{n.Message}, n.objectLines(), []string{"Run: " + n.Command})
	if resolved {
		heading += " resolved"
		lines = []string{"Nothing with the finalizer " + inert(n.Finalizer) + " needs you for this reason any more."}
	}
	return json.Marshal(struct {
		Text        string `json:"text"`
		UnfurlLinks bool   `json:"unfurl_links"`
	}{Text: fmt.Sprintf("%s, in cluster %s\n```\n%s\n```", heading, n.Cluster, strings.Join(lines, "\n"))})
}

func alert(n Notice, resolved bool) ([]byte, error) {
	type postable struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
		StartsAt    time.Time         `json:"startsAt"`
		EndsAt      time.Time         `json:"endsAt"`
	}
	a := postable{
		Labels: map[string]string{
			"alertname": "LastritesEscalation", "severity": "warning",
			"cluster_id": n.Cluster, "reason": inert(n.Reason), "finalizer": inert(n.Finalizer),
		},
		Annotations: map[string]string{"summary": n.Message, "description": strings.Join(n.objectLines(), "\n"), "command": n.Command},
		StartsAt:    n.Raised,
		EndsAt:      time.Now().Add(alertLife),
	}
	if n.Route != "" {
		// One team's alert must not replace or resolve another's.
		a.Labels["route"] = n.Route
	}
	if n.Reason == orphaned {
		a.Labels["severity"] = "info"
	}
	if resolved {
		a.EndsAt = time.Now()
	}
	return json.Marshal([]postable{a})
}

func cloudEvent(n Notice, resolved bool) ([]byte, error) {
	name := "firing"
	if resolved {
		name = "resolved"
	}
	e := event.New()
	e.SetType("dev.lastrites.notice." + name + ".v1")
	e.SetSource("/lastrites/" + n.Cluster)
	e.SetSubject(n.key())
	e.SetTime(time.Now())
	if err := e.SetData(event.ApplicationJSON, n); err != nil {
		return nil, err
	}
	e.SetID(fmt.Sprintf("%s.%.12x", name, sha256.Sum256(e.Data())))
	return json.Marshal(e)
}
