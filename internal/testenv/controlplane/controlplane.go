// Package controlplane runs a throwaway Kubernetes control plane on loopback:
// real etcd, kube-apiserver and kube-controller-manager, and no node.
package controlplane

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"

	"github.com/lastrites/lastrites/internal/kube"
)

const startTimeout = 3 * time.Minute

var errExited = errors.New("a server exited")

// ControlPlane is a running cluster.
type ControlPlane struct {
	// Kubeconfig is the path of an administrator's kubeconfig.
	Kubeconfig string
	Config     *rest.Config

	dir       string
	processes []*process
}

// Start returns once the API server is ready and the controllers are at work.
// Any flags go to the API server.
func Start(ctx context.Context, flags ...string) (*ControlPlane, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	// Another process can take a port between our finding it free and a server binding it.
	for tries := 1; ; tries++ {
		dir, err := os.MkdirTemp("", "lastrites-cluster-")
		if err != nil {
			return nil, err
		}
		plane := &ControlPlane{dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig")}
		err = plane.start(ctx, flags)
		if err == nil {
			return plane, nil
		}
		plane.Stop()
		if !errors.Is(err, errExited) || tries == 3 {
			return nil, fmt.Errorf("start a control plane: %w", err)
		}
	}
}

// Stop ends the servers and deletes their data.
func (p *ControlPlane) Stop() {
	for _, server := range slices.Backward(p.processes) {
		server.kill()
	}
	_ = os.RemoveAll(p.dir)
}

// RestartAPIServer kills the API server, calls meanwhile, and starts it again.
// Its watch caches start afresh, so every open watch has expired.
func (p *ControlPlane) RestartAPIServer(ctx context.Context, meanwhile func()) error {
	i := slices.IndexFunc(p.processes, func(server *process) bool { return server.name == "kube-apiserver" })
	old := p.processes[i]
	old.kill()
	p.processes = slices.Delete(p.processes, i, i+1)
	meanwhile()
	if err := p.run(old.name, old.cmd.Args[1:]...); err != nil {
		return err
	}
	return p.await(ctx, "/readyz")
}

func (p *ControlPlane) start(ctx context.Context, flags []string) error {
	ports, err := FreePorts(3)
	if err != nil {
		return err
	}
	etcd, peer := "http://127.0.0.1:"+ports[0], "http://127.0.0.1:"+ports[1]
	api := ports[2]
	if err := p.writeCredentials("https://127.0.0.1:" + api); err != nil {
		return err
	}
	if err := p.run("etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--log-level=error",
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd, "--listen-peer-urls="+peer); err != nil {
		return err
	}
	if err := p.run("kube-apiserver", append([]string{
		"--etcd-servers=" + etcd, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + api,
		"--tls-cert-file=server.crt", "--tls-private-key-file=server.key", "--endpoint-reconciler-type=none",
		"--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--service-cluster-ip-range=127.77.0.0/16",
		"--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key",
		"--service-account-issuer=https://localhost",
	}, flags...)...); err != nil {
		return err
	}
	if err := p.await(ctx, "/readyz"); err != nil {
		return err
	}
	if err := p.run("kube-controller-manager", "--kubeconfig=kubeconfig", "--secure-port=0", "--leader-elect=false",
		"--service-account-private-key-file=accounts.key", "--root-ca-file=server.crt",
		"--kube-api-qps=500", "--kube-api-burst=1000"); err != nil {
		return err
	}
	return p.await(ctx, "/api/v1/namespaces/default/serviceaccounts/default")
}

// await waits until a path answers.
func (p *ControlPlane) await(ctx context.Context, path string) error {
	client, err := kube.New(p.Config)
	if err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		for _, server := range p.processes {
			if err := server.check(); err != nil {
				return false, err
			}
		}
		_, err := kube.Do(ctx, client.REST.Get().AbsPath(path))
		return err == nil, nil
	})
}

func (p *ControlPlane) writeCredentials(server string) error {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return err
	}
	accounts, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	token := rand.Text()
	for name, content := range map[string][]byte{
		"server.crt":   certificate,
		"server.key":   key,
		"accounts.key": pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(accounts)}),
		"tokens.csv":   []byte(token + ",admin,admin,system:masters\n"),
	} {
		if err := os.WriteFile(filepath.Join(p.dir, name), content, 0o600); err != nil {
			return err
		}
	}
	p.Config = &rest.Config{Host: server, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: certificate}}
	return WriteKubeconfig(p.Config, p.Kubeconfig)
}

// WriteKubeconfig saves a config that came from [Start], impersonation included.
func WriteKubeconfig(config *rest.Config, path string) error {
	const name = "throwaway"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: name,
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken, Impersonate: config.Impersonate.UserName}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
	}, path)
}
