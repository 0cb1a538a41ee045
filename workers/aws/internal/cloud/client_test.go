package cloud

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const secret = "hunter2"

// failure is the error of a new client's first call.
func failure(t *testing.T) string {
	t.Helper()
	client, err := New(t.Context(), "eu-west-1")
	require.NoError(t, err)
	_, err = client.Account(t.Context())
	require.Error(t, err)
	return err.Error()
}

func TestWhatACredentialProcessPrintsIsNotRepeated(t *testing.T) {
	profile := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(profile, []byte("[default]\ncredential_process = echo AWS_SECRET_ACCESS_KEY="+secret+"\n"), 0o600))
	t.Setenv("AWS_CONFIG_FILE", profile)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	message := failure(t)
	assert.Contains(t, message, "credential_process")
	assert.NotContains(t, message, secret)
}

func TestAQuotedSessionTokenIsNotRepeated(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, "<ErrorResponse><Error><Code>SignatureDoesNotMatch</Code><Message>token:%s</Message></Error></ErrorResponse>",
			r.Header.Get("X-Amz-Security-Token"))
	}))
	defer server.Close()
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
	t.Setenv("AWS_SESSION_TOKEN", secret)
	assert.Equal(t, "sts:GetCallerIdentity: SignatureDoesNotMatch: token:[session token]", failure(t))
}
