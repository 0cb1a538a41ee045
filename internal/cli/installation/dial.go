package installation

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/safetext"
)

const (
	container = "lastrites"
	// dialPatience covers the API server, the kubelet and the relay's own start.
	dialPatience = 45 * time.Second
	maxComplaint = 2 << 10
)

var pods = kube.Kind{Version: "v1", Kind: "Pod", Resource: "pods", Namespaced: true}

// Dial connects to the installation's NATS by running `lastrites relay` in one
// of its Pods. So no port is open, and the right to exec there is the only login.
func (i Installation) Dial(ctx context.Context, client *kube.Client) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialPatience)
	defer cancel()
	pod, err := i.pod(ctx, client)
	if err != nil {
		return nil, err
	}
	conn, err := relay(ctx, client, pod)
	if err != nil {
		return nil, fmt.Errorf("exec in Pod %s: %w", pod.Name, err)
	}
	return conn, nil
}

// pod prefers a ready Pod, but the store of one that has only lost its watches still works.
func (i Installation) pod(ctx context.Context, client *kube.Client) (*corev1.Pod, error) {
	listed, err := client.List(ctx, pods, kube.Query{Namespace: i.Namespace, Labels: i.selector()})
	if err != nil {
		return nil, err
	}
	var running *corev1.Pod
	for _, object := range listed {
		pod := new(corev1.Pod)
		if err := object.Decode(pod); err != nil {
			return nil, err
		}
		at := slices.IndexFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
			return status.Name == container && status.State.Running != nil
		})
		if at < 0 || object.Terminating() {
			continue
		}
		running = pod
		if pod.Status.ContainerStatuses[at].Ready {
			break
		}
	}
	if running == nil {
		return nil, fmt.Errorf("it has no running Pod; see why with `kubectl describe deployments,pods -n %s -l %s`", i.Namespace, i.selector())
	}
	return running, nil
}

// relay returns once the server has spoken, so that a failure to start is the dial's error.
func relay(ctx context.Context, client *kube.Client, pod *corev1.Pod) (net.Conn, error) {
	url := pods.Request(client.REST.Get(), pod.Namespace).Name(pod.Name).SubResource("exec").
		Param("container", container).Param("command", "lastrites").Param("command", "relay").
		Param("stdin", "true").Param("stdout", "true").Param("stderr", "true").URL()
	executor, err := remotecommand.NewWebSocketExecutor(client.Config(), http.MethodGet, url.String())
	if err != nil {
		return nil, err
	}

	near, far := net.Pipe()
	session, end := context.WithCancel(context.WithoutCancel(ctx))
	conn := &stream{Conn: near, reader: bufio.NewReader(near), end: end}
	var stderr bytes.Buffer
	ended := make(chan error, 1)
	go func() {
		ended <- executor.StreamWithContext(session, remotecommand.StreamOptions{Stdin: far, Stdout: far, Stderr: &stderr})
		_ = far.Close()
	}()

	giveUp := context.AfterFunc(ctx, func() { _ = conn.Close() })
	_, err = conn.reader.Peek(1)
	if !giveUp() {
		return nil, fmt.Errorf("no answer: %w", ctx.Err())
	}
	if err == nil {
		return conn, nil
	}
	_ = conn.Close()
	err = cmp.Or(<-ended, err)
	if complaint := strings.TrimPrefix(strings.TrimSpace(stderr.String()), "error: "); complaint != "" {
		err = errors.New(safetext.Clip(complaint, maxComplaint))
	}
	return nil, err
}

// stream is the relay's stdin and stdout.
type stream struct {
	net.Conn
	reader *bufio.Reader
	end    context.CancelFunc
}

func (s *stream) Read(p []byte) (int, error) { return s.reader.Read(p) }

func (s *stream) Close() error {
	s.end()
	return s.Conn.Close()
}
