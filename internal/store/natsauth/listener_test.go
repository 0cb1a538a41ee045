package natsauth_test

import (
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"

	"github.com/lastrites/lastrites/internal/store"
	"github.com/lastrites/lastrites/internal/store/natsauth"
)

// password starts with digits, as what `openssl rand -hex` gives often does.
func password(user string) string { return "12e4567890abcdef" + user }

var usersFile = fmt.Sprintf("handlers:\n  buckets: %s\n  queues: %s\nsubscribers:\n  audit: %s\n",
	password("buckets"), password("queues"), password("audit"))

func file(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// listen opens a store with a listener, whose address it reads from the log.
func listen(t *testing.T, dir string, settings natsauth.Settings) (records *store.Store, url string) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	t.Cleanup(func() { log.Close() })
	settings.Address = "127.0.0.1:0"
	listener, err := natsauth.New(settings, slog.New(slog.NewTextHandler(log, nil)))
	require.NoError(t, err)
	records, err = store.Open(t.Context(), store.Options{DataDir: dir, Service: true, Listener: listener})
	require.NoError(t, err)
	t.Cleanup(records.Close)
	logged, err := os.ReadFile(log.Name())
	require.NoError(t, err)
	return records, "nats://" + regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(string(logged))[1]
}

func TestNobodyGetsInWithoutTheirOwnPassword(t *testing.T) {
	t.Parallel()
	_, url := listen(t, t.TempDir(), natsauth.Settings{UsersFile: file(t, usersFile)})
	for _, given := range [][2]string{{"", ""}, {"buckets", ""}, {"buckets", password("queues")}, {"lastrites", password("buckets")}} {
		_, err := nats.Connect(url, nats.UserInfo(given[0], given[1]), nats.Timeout(patience))
		assert.ErrorIs(t, err, nats.ErrAuthorization, given)
	}
}

func TestTLSCoversThePortAndSparesTheLocalSocket(t *testing.T) {
	t.Parallel()
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	require.NoError(t, err)
	dir, certFile := t.TempDir(), file(t, string(certificate))
	records, url := listen(t, dir, natsauth.Settings{UsersFile: file(t, usersFile), CertFile: certFile, KeyFile: file(t, string(key))})

	_, err = nats.Connect(url, nats.UserInfo("buckets", password("buckets")), nats.Timeout(patience))
	assert.ErrorContains(t, err, "certificate", "a client that asks for no TLS still meets it")
	answer(t, login(t, url, "buckets", nats.RootCAs(certFile)), "buckets")
	requireCleaned(t, records, "buckets")

	guest, err := store.Open(t.Context(), store.Options{DataDir: dir})
	require.NoError(t, err)
	defer guest.Close()
	requireCleaned(t, guest, "buckets")
}

func TestAPortInUseStopsTheStart(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	listener, err := natsauth.New(natsauth.Settings{Address: taken.Addr().String(), UsersFile: file(t, usersFile)}, slog.Default())
	require.NoError(t, err)
	_, err = store.Open(t.Context(), store.Options{DataDir: t.TempDir(), Service: true, Listener: listener})
	assert.ErrorContains(t, err, "address already in use")
}

func TestSettingsThatCannotWorkAreRefused(t *testing.T) {
	t.Parallel()
	users := file(t, usersFile)
	for want, settings := range map[string]natsauth.Settings{
		"needs --nats-users":  {Address: "127.0.0.1:0"},
		"need --nats-listen":  {UsersFile: users},
		"an address such as":  {Address: "4222", UsersFile: users},
		"give both":           {Address: "127.0.0.1:0", UsersFile: users, CertFile: users},
		"failed to find any":  {Address: "127.0.0.1:0", UsersFile: users, CertFile: users, KeyFile: users},
		"no such file or dir": {Address: "127.0.0.1:0", UsersFile: users + ".missing"},
	} {
		_, err := natsauth.New(settings, slog.Default())
		assert.ErrorContains(t, err, want)
	}
	listener, err := natsauth.New(natsauth.Settings{}, slog.Default())
	require.NoError(t, err)
	assert.Nil(t, listener)
}

func TestAFaultInTheUsersFileIsNamedWithoutItsPasswords(t *testing.T) {
	t.Parallel()
	secret := password("buckets")
	for text, want := range map[string]string{
		"":                                             "names nobody",
		"handlers: {a: short}":                         `the password of "a" is under 16`,
		"handlers: {a: }":                              `the password of "a" is under 16`,
		"handlers: {'*': SECRET}":                      `"*" cannot be a name`,
		"handlers: {a: SECRET, b: SECRET}":             `"a" and "b" have the same password`,
		"handlers: SECRET":                             "line 1: write",
		"handler:\n  a: SECRET":                        "line 1: write",
		"handlers:\n  a: SECRET\n  a: SECRET2":         "line 3: write",
		"handlers:\n  a:SECRET":                        "line 2: write",
		"handlers: {a: SECRET}\n---\nhandlers: {}":     "one YAML document",
		"{handlers: {a: SECRET}, subscribers: {a: x}}": "both a handler and a subscriber",
		strings.Repeat("#", 1<<20+1):                   "over 1 MiB",
	} {
		users := file(t, strings.ReplaceAll(text, "SECRET", secret))
		_, err := natsauth.New(natsauth.Settings{Address: "127.0.0.1:0", UsersFile: users}, slog.Default())
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), secret[:6])
	}
}

func TestAUsersFileFromWindowsReadsTheSame(t *testing.T) {
	t.Parallel()
	saved := "\ufeff# ours\r\n---\r\n" + strings.ReplaceAll(usersFile, "\n", "\r\n") + "---\r\n"
	_, url := listen(t, t.TempDir(), natsauth.Settings{UsersFile: file(t, saved)})
	assert.True(t, login(t, url, "audit").IsConnected())
}
