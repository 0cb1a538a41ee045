// Package console serves the pages of `lastrites ui` to one person, on their own machine. It shows what
// the operations find and passes on what the person confirms, and decides nothing itself.
//
// A page shows the last look (look.go) at a cluster or its store, and its script asks for it again and again.
// A change is a job (job.go): it runs as a command would, and waits where the command would ask.
package console

import (
	"context"
	"embed"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/ops/dlq"
)

//go:embed templates static
var files embed.FS

// Config is what a console shows, and where.
type Config struct {
	// Address is a loopback HOST:PORT.
	Address  string
	Clusters []Cluster
	Catalog  *catalog.Catalog
	// Namespace is what the first page is narrowed to, if anything.
	Namespace string
}

// Server is a console that has its address.
type Server struct {
	listener net.Listener
	guard    *guard
	catalog  *catalog.Catalog
	sites    []*site
	jobs     jobs
	// life ends when the console is to stop. Looks and jobs outlast the requests that start them.
	life context.Context
}

// Listen takes the address, and asks nothing of any cluster yet.
func Listen(config Config) (*Server, error) {
	s := &Server{catalog: config.Catalog}
	for _, cluster := range config.Clusters {
		site, err := newSite(cluster, len(config.Clusters) > 1)
		if err != nil {
			return nil, err
		}
		s.sites = append(s.sites, site)
	}
	var err error
	s.listener, err = listenOnLoopback(config.Address)
	if err != nil {
		return nil, err
	}
	s.guard = newGuard(s.listener.Addr().String(), link("/", "namespace", config.Namespace))
	return s, nil
}

// Link lets one browser in.
func (s *Server) Link() string { return s.guard.link() }

// Serve returns once ctx has ended, and every job has stopped and undone its temporary repairs.
func (s *Server) Serve(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s.life = ctx
	server := &http.Server{Handler: s.guard.protect(s.routes()), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	err := server.Serve(s.listener)
	stop()

	var closing sync.WaitGroup
	closing.Go(s.jobs.close)
	for _, site := range s.sites {
		closing.Go(site.reader.close)
	}
	closing.Wait()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	for pattern, handle := range map[string]func(*visit) error{
		"GET /{$}":                               stuckPage,
		"GET /objects/{type}/{name}":             objectPage,
		"GET /objects/{type}/{namespace}/{name}": objectPage,
		"GET /dead-letters":                      deadLettersPage,
		"GET /dead-letters/{id}":                 taskPage,
		"GET /orphans":                           orphansPage,
		"GET /orphans.csv":                       exportCSV,
		"GET /orphans.json":                      exportJSON,
		"GET /orphans/{id}":                      orphanPage,
		"GET /ledger":                            ledgerPage,
		"GET /ledger/{id}":                       actPage,
		"GET /plans/{id}":                        jobPage,
		"GET /":                                  func(*visit) error { return errNoPage },

		"POST /resolve":              planResolve,
		"POST /dead-letters/replay":  planDecision(dlq.ToReplay),
		"POST /dead-letters/discard": planDecision(dlq.ToDiscard),
		"POST /dead-letters/strip":   planDecision(dlq.ToStrip),
		"POST /dead-letters/approve": planDecision(dlq.ToApprove),
		"POST /orphans/retry":        planRetry,
		"POST /orphans/dismiss":      planDismissal,
		"POST /plans/{id}/confirm":   confirmJob,
		"POST /plans/{id}/cancel":    cancelJob,
	} {
		mux.Handle(pattern, s.handler(handle))
	}
	return mux
}
