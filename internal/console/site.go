package console

import (
	"cmp"
	"context"
	"html/template"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/ops/summary"
	"github.com/lastrites/lastrites/internal/store/ledger"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/view"
)

// site is one cluster's part of the console.
type site struct {
	Cluster
	// context is the cluster's name in links, and is empty outside a fleet.
	context string
	// pages link to this site's others.
	pages  *template.Template
	reader reader

	user    looks[struct{}, string]
	scans   looks[summary.Scope, scan]
	objects looks[objectName, explanation]
	tasks   looks[struct{}, shelf[[]*task.Task]]
	orphans looks[struct{}, shelf[[]*ledger.Act]]
	acts    looks[struct{}, shelf[[]*ledger.Act]]
	act     looks[string, shelf[*ledger.Act]]

	mu      sync.Mutex
	changed time.Time
}

func newSite(cluster Cluster, inFleet bool) (s *site, err error) {
	s = &site{Cluster: cluster, reader: reader{cluster: cluster, inFleet: inFleet}}
	if inFleet {
		s.context = cluster.Name()
	}
	s.pages, err = template.New("").Funcs(template.FuncMap{
		"link": s.link, "objectLink": s.objectLink, "age": age, "moment": moment, "count": count, "number": number,
		"resources": view.ResourceLines, "tone": tone, "weight": weight,
	}).ParseFS(files, "templates/*.html")
	return s, err
}

func (s *site) label() string { return cmp.Or(s.Name(), "this cluster") }

func (s *site) link(path string, pairs ...string) string {
	return link(path, append(pairs, "context", s.context)...)
}

func (s *site) objectLink(object events.ObjectReference) string {
	kind := schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind()
	return s.link(pathOf("objects", strings.ToLower(kind.String()), object.Namespace, object.Name))
}

// noteChange has pages look again.
func (s *site) noteChange() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changed = time.Now()
}

func (s *site) pace(every, patience time.Duration) pace {
	s.mu.Lock()
	defer s.mu.Unlock()
	return pace{every: every, changed: s.changed, patience: patience}
}

// who is the person as the cluster knows them. It is empty until that has answered.
func (s *site) who(life context.Context) string {
	return s.user.get(life, struct{}{}, pace{every: time.Minute}, func(ctx context.Context, _ string) (string, error) {
		connection, err := s.Connect()
		if err != nil {
			return "", err
		}
		return connection.Client.User(ctx)
	}).value
}
