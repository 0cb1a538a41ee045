package kube_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/testenv"
)

func TestALoginIsOverBeforeAnyRequestsTimeOutRuns(t *testing.T) {
	cluster, logins := testenv.SharedCluster(t), filepath.Join(t.TempDir(), "logins")
	const version = "client.authentication.k8s.io/v1"
	credential := fmt.Sprintf(`{"apiVersion": %q, "kind": "ExecCredential", "status": {"token": %q}}`, version, cluster.Config.BearerToken)
	config := rest.AnonymousClientConfig(cluster.Config)
	config.ExecProvider = &clientcmdapi.ExecConfig{
		APIVersion: version, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		Command: "sh", Args: []string{"-c", `echo login >>"$0"; echo "$1"`, logins, credential},
	}

	client, err := kube.New(config)
	require.NoError(t, err)
	require.FileExists(t, logins)
	_, err = client.ClusterID(t.Context())
	require.NoError(t, err)
	recorded, err := os.ReadFile(logins)
	require.NoError(t, err)
	assert.Equal(t, "login\n", string(recorded))
}

// coldCache answers as an API server does, to a user who may only list, while a kind's watch cache is not ready.
type coldCache struct{ next http.RoundTripper }

func (c coldCache) RoundTrip(request *http.Request) (*http.Response, error) {
	code, message := http.StatusTooManyRequests, "storage is (re)initializing"
	if !strings.HasSuffix(request.URL.Path, "/configmaps") {
		code, message = http.StatusForbidden, "forbidden"
	} else if request.URL.Query().Get("fieldSelector") == "" {
		return c.next.RoundTrip(request)
	}
	status := fmt.Sprintf(`{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": %d, "message": %q}`, code, message)
	header := http.Header{"Content-Type": {"application/json"}, "Retry-After": {"30"}}
	return &http.Response{StatusCode: code, Header: header, Body: io.NopCloser(strings.NewReader(status))}, nil
}

func TestTheRightToListIsEnoughWhileTheWatchCacheIsNotReady(t *testing.T) {
	cluster := testenv.SharedCluster(t)
	wanted := cluster.Create(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: wanted, namespace: %s}}", cluster.Namespace(t))
	config := rest.CopyConfig(cluster.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return coldCache{next} })
	client, err := kube.New(config)
	require.NoError(t, err)

	found, err := client.Get(t.Context(), wanted.Kind, wanted.Namespace, wanted.Name)
	require.NoError(t, err)
	assert.Equal(t, wanted.UID, found.UID)
}

func TestAnInventoryHasEachObjectOnceAndNamesItsGaps(t *testing.T) {
	served := func(group, kind string) kube.Served {
		return kube.Served{Kind: kube.Kind{Group: group, Kind: kind, Resource: kind}, Verbs: []string{"list", "delete"}}
	}
	openShift := kube.Discovery{Kinds: []kube.Served{
		served("", "Namespace"), served("project.openshift.io", "Project"), served("a.io", "Event"),
	}}
	inventory := openShift.Inventory("", func(kind kube.Served) ([]*kube.Object, error) {
		if kind.Group == "a.io" {
			return nil, io.EOF
		}
		return []*kube.Object{{Kind: kind.Kind}}, nil
	})
	require.Len(t, inventory.Objects, 1)
	assert.Equal(t, "Namespace", inventory.Objects[0].Kind.Kind)
	assert.ErrorIs(t, inventory.Incomplete(), io.EOF)
}
