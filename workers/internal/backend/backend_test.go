package backend_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/internal/backend"
)

func TestAConfigErrorNamesTheField(t *testing.T) {
	for config, text := range map[string]string{
		`{"URL": "x"}`:             `unknown field "URL"`,
		`{"url": "x", "url": "y"}`: `duplicate field "url"`,
		`{"timeout": 5}`:           `field "timeout" cannot be a JSON number`,
		`["x"]`:                    "must be a map of settings",
	} {
		assert.ErrorContains(t, backend.Configured[backend.Endpoint, *backend.Endpoint]{}.CheckConfig([]byte(config)), text)
	}
}

func TestAFieldInAnotherCaseIsNotMetadata(t *testing.T) {
	object, err := backend.Decode[struct{}]([]byte(`{"metadata": {"namespace": "mine"}, "Metadata": {"namespace": "theirs"}}`))
	require.NoError(t, err)
	assert.Equal(t, "mine", object.Namespace)
}

// echo answers with the request's path and token.
func echo(t *testing.T, tokenFile string) (*backend.Client, error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s token=%s", r.RequestURI, r.Header.Get("Token"))
	}))
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(path, []byte(tokenFile), 0o600))
	url := strings.Replace(server.URL, "//", "//user:password@", 1) + "/base?key=private"
	endpoint := backend.Endpoint{URL: url, TokenFile: path}
	require.NoError(t, endpoint.Complete())
	return endpoint.Connect(t.Context(), nil, backend.TokenHeader{Name: "Token"})
}

func TestAPathStaysUnderTheEndpointAndCredentialsStayOutOfText(t *testing.T) {
	client, err := echo(t, "\ufeffsesame\r\n")
	require.NoError(t, err)
	reply, err := client.Do(t.Context(), backend.Call{Method: http.MethodGet, Path: []string{"../a?b"}})
	require.NoError(t, err)
	assert.Equal(t, "/base/..%2Fa%3Fb?key=private token=sesame", string(reply.Body))
	assert.Equal(t, "200 OK: /base/..%2Fa%3Fb?[redacted] token=[redacted]", client.Describe(reply))
	assert.NotRegexp(t, "password|private", client.String())

	_, err = client.Do(t.Context(), backend.Call{Method: http.MethodGet, Path: []string{".."}})
	assert.ErrorContains(t, err, "cannot be part of a path")
	_, err = client.Do(t.Context(), backend.Call{Method: http.MethodGet, MaxReply: 4})
	assert.ErrorIs(t, err, backend.ErrReplyTooLarge)
}

func TestAFileThatHoldsNoToken(t *testing.T) {
	for _, content := range []string{"\n", "two\nlines"} {
		_, err := echo(t, content)
		var failure *workers.Error
		require.ErrorAs(t, err, &failure)
		assert.Equal(t, workers.CredentialsMissing, failure.Reason)
	}
}

func TestTextIsReadByItsByteOrderMark(t *testing.T) {
	for _, written := range []string{"ok\r\n", "\xef\xbb\xbfok", "\xff\xfeo\x00k\x00", "\xfe\xff\x00o\x00k"} {
		assert.Equal(t, "ok", string(backend.Text([]byte(written))))
	}
}

func TestAnEchoOfTheURLsLoginIsScrubbed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "got "+r.Header.Get("Authorization"), http.StatusUnauthorized)
	}))
	t.Cleanup(server.Close)
	endpoint := backend.Endpoint{URL: strings.Replace(server.URL, "//", "//user:p%40ssword@", 1)}
	require.NoError(t, endpoint.Complete())
	client, err := endpoint.Connect(t.Context(), nil, backend.TokenHeader{})
	require.NoError(t, err)
	reply, err := client.Do(t.Context(), backend.Call{Method: http.MethodGet})
	require.NoError(t, err)
	assert.Equal(t, "401 Unauthorized: got Basic [redacted]", client.Describe(reply))
}
