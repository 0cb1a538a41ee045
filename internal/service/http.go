package service

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

func (s *service) serveHTTP() (stop func(), err error) {
	if s.HTTPAddr == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", s.HTTPAddr)
	if err != nil {
		return nil, fmt.Errorf("serve probes and metrics: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(prometheus.Gatherers{prometheus.DefaultGatherer, s.gauges}, promhttp.HandlerOpts{}))
	// A restart mends neither NATS nor the API server, so liveness ignores both.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := s.ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }()
	s.Log.Info("serving probes and metrics", "address", listener.Addr().String())
	return func() { _ = server.Close() }, nil
}

func (s *service) ready() error {
	if !s.started.Load() {
		return errors.New("starting")
	}
	if !s.store.Connected() {
		return errors.New("NATS is unreachable")
	}
	if trouble := s.storeTrouble.Load(); trouble != nil {
		return *trouble
	}
	return s.watcher.Healthy()
}
