package backend_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/workers/internal/backend"
)

// Connect sends nothing, so none of these addresses is contacted.
func TestCredentialsLeaveTheMachineUnencryptedOnlyWhenAsked(t *testing.T) {
	token := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(token, []byte("s3cret"), 0o600))
	for endpoint, refused := range map[backend.Endpoint]bool{
		{URL: "http://cleaner.example", TokenFile: token}:                       true,
		{URL: "HTTP://192.0.2.1", TokenFile: token}:                             true,
		{URL: "http://localhost.example", TokenFile: token}:                     true,
		{URL: "http://me:s3cret@cleaner.example"}:                               true,
		{URL: "http://cleaner.example", TokenFile: token, AllowPlaintext: true}: false,
		{URL: "http://cleaner.example"}:                                         false,
		{URL: "https://cleaner.example", TokenFile: token}:                      false,
		{URL: "http://localhost:8080", TokenFile: token}:                        false,
		{URL: "http://[::1]:8080", TokenFile: token}:                            false,
	} {
		require.NoError(t, endpoint.Complete(), "a stored policy stays valid")
		_, err := endpoint.Connect(t.Context(), nil, backend.TokenHeader{Name: "Token"})
		if !refused {
			assert.NoError(t, err, endpoint.URL)
			continue
		}
		require.ErrorContains(t, err, "allowPlaintext", endpoint.URL)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}
