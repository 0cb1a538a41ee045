// Package awstest gives tests a mock of AWS on loopback: moto, behind a proxy
// that is as strict as AWS, with resources and objects as the controllers leave them.
package awstest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/controlplane"
)

// Where every test's VPC is.
const (
	Account = "123456789012"
	Region  = "us-east-1"
)

// The versions by which the APIs are told apart.
const (
	ec2     = "2016-11-15"
	elb     = "2015-12-01"
	classic = "2012-06-01"
)

// moto is the package's one mock. Tests keep apart by using their own VPCs.
type moto struct {
	url string
	// serial is needed because moto has no locks of its own.
	serial sync.Mutex
}

var listening = regexp.MustCompile(`Running on (http://127\.0\.0\.1:\d+)\s`)

var sharedMoto = sync.OnceValues(func() (*moto, error) {
	path, err := controlplane.Tool("moto_server")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "moto")
	if err != nil {
		return nil, err
	}
	testenv.AtExit(func() { _ = os.RemoveAll(dir) })
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()

	server := exec.Command(path, "--host", "127.0.0.1", "--port", "0")
	server.Env = append(os.Environ(), "MOTO_EC2_LOAD_DEFAULT_AMIS=false")
	server.Stdout, server.Stderr = log, log
	controlplane.DieWithParent(server)
	if err := server.Start(); err != nil {
		return nil, err
	}
	testenv.AtExit(func() { _ = server.Process.Kill() })
	return awaitMoto(server, log.Name())
})

func awaitMoto(server *exec.Cmd, log string) (*moto, error) {
	exited := make(chan error, 1)
	go func() { exited <- server.Wait() }()
	for patience := time.After(testenv.Patience); ; {
		printed, _ := os.ReadFile(log)
		if found := listening.FindSubmatch(printed); found != nil {
			return &moto{url: string(found[1])}, nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-patience:
			return nil, fmt.Errorf("moto did not start: %s", printed)
		case err := <-exited:
			printed, _ = os.ReadFile(log)
			return nil, errors.Join(err, fmt.Errorf("moto exited: %s", printed))
		}
	}
}

// post sends a form. moto finds the service and the region in the authorization, and checks no signature.
func (m *moto) post(authorization string, form url.Values) (status int, body []byte, err error) {
	m.serial.Lock()
	defer m.serial.Unlock()
	request, err := http.NewRequestWithContext(context.Background(), http.MethodPost, m.url, strings.NewReader(form.Encode()))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Authorization", authorization)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, body, err
}

// call takes its parameters as NAME=VALUE, and leaves out those with no value.
func (m *moto) call(version, action string, params ...string) (string, error) {
	service := "elasticloadbalancing"
	if version == ec2 {
		service = "ec2"
	}
	form := url.Values{"Action": {action}, "Version": {version}}
	for _, param := range params {
		if name, value, _ := strings.Cut(param, "="); value != "" {
			form.Set(name, value)
		}
	}
	scope := "testing/20260101/" + Region + "/" + service + "/aws4_request"
	status, body, err := m.post("AWS4-HMAC-SHA256 Credential="+scope+", SignedHeaders=host, Signature=0", form)
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("%s: %d: %s", action, status, body)
	}
	return string(body), err
}
