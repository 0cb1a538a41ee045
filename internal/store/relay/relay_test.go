package relay_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/relay"
	"github.com/lastrites/lastrites/internal/testenv/natstest"
)

func open(t *testing.T, options store.Options) *store.Store {
	t.Helper()
	records, err := store.Open(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(records.Close)
	return records
}

func read(t *testing.T, table store.Table, key string) (value string) {
	t.Helper()
	entry, err := table.Get(t.Context(), key)
	require.NoError(t, err)
	require.NoError(t, entry.Decode(&value))
	return value
}

// through reaches a store by a relay that alone has its options.
func through(t *testing.T, records store.Options) store.Options {
	return store.Options{Tunnel: &store.Tunnel{Name: "the relayed store", Open: func() (net.Conn, error) {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			_ = relay.Serve(t.Context(), records, far, far)
		}()
		return near, nil
	}}}
}

func TestARelayLogsInForItsGuest(t *testing.T) {
	t.Parallel()
	external := func(authorization, login string) store.Options {
		return store.Options{URL: strings.Replace(natstest.Start(t, "authorization "+authorization).URL, "//", "//"+login+"@", 1)}
	}
	stopped := natstest.Start(t, "")
	second := natstest.Start(t, "").URL
	stopped.Stop()
	for name, options := range map[string]store.Options{
		"embedded":      {DataDir: t.TempDir(), Service: true},
		"password":      external(`{user: u, password: "p@ss"}`, "u:p%40ss"),
		"token":         external("{token: secret}", "secret"),
		"second server": {URL: stopped.URL + ", " + strings.TrimPrefix(second, "nats://")},
	} {
		direct := open(t, options)
		large := strings.Repeat(name, 10_000)
		_, err := open(t, through(t, options)).Tasks("c").Put(t.Context(), "k", 0, large)
		require.NoError(t, err, name)
		assert.Equal(t, large, read(t, direct.Tasks("c"), "k"), name)
	}
}

func TestARelayNeverStartsAStore(t *testing.T) {
	t.Parallel()
	assert.ErrorContains(t, relay.Serve(t.Context(), store.Options{DataDir: t.TempDir()}, nil, nil), "has not opened its store")
}

func TestAnExternalServerWithCredentialsAndTLS(t *testing.T) {
	t.Parallel()
	write := func(content []byte, err error) string {
		require.NoError(t, err)
		path := filepath.Join(t.TempDir(), "file")
		require.NoError(t, os.WriteFile(path, content, 0o600))
		return path
	}
	must := func(text string, err error) string {
		require.NoError(t, err)
		return text
	}
	newKey := func(create func() (nkeys.KeyPair, error)) (nkeys.KeyPair, string) {
		key, err := create()
		require.NoError(t, err)
		return key, must(key.PublicKey())
	}
	operator, operatorID := newKey(nkeys.CreateOperator)
	_, systemID := newKey(nkeys.CreateAccount)
	account, accountID := newKey(nkeys.CreateAccount)
	user, userID := newKey(nkeys.CreateUser)
	claims := jwt.NewAccountClaims(accountID)
	claims.Limits.DiskStorage, claims.Limits.MemoryStorage = jwt.NoLimit, jwt.NoLimit
	seed, err := user.Seed()
	require.NoError(t, err)
	credentials := write(jwt.FormatUserConfig(must(jwt.NewUserClaims(userID).Encode(account)), seed))
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	ca := write(certificate, err)

	nats := natstest.Start(t, fmt.Sprintf(`
tls {cert_file: %q, key_file: %q}
operator: %q
system_account: %[4]s
resolver: MEMORY
resolver_preload {%[4]s: %[5]q, %[6]s: %[7]q}`,
		ca, write(key, nil), must(jwt.NewOperatorClaims(operatorID).Encode(operator)),
		systemID, must(jwt.NewAccountClaims(systemID).Encode(operator)), accountID, must(claims.Encode(operator))))

	_, err = store.Open(t.Context(), store.Options{URL: nats.URL, CredentialsFile: credentials})
	assert.ErrorContains(t, err, "certificate")
	_, err = store.Open(t.Context(), store.Options{URL: nats.URL, CAFile: ca})
	assert.ErrorContains(t, err, "Authorization")
	table := open(t, store.Options{URL: nats.URL, CAFile: ca, CredentialsFile: credentials}).Tasks("c")
	_, err = table.Put(t.Context(), "k", 0, "stored")
	require.NoError(t, err)
	assert.Equal(t, "stored", read(t, table, "k"))

	relayed := open(t, through(t, store.Options{URL: nats.URL, CAFile: ca, CredentialsFile: credentials}))
	assert.Equal(t, "stored", read(t, relayed.Tasks("c"), "k"))
	assert.ErrorContains(t, relay.Serve(t.Context(), store.Options{URL: nats.URL}, nil, nil), "certificate")
}
