package watcher

import (
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/safetext"
)

// expiryBurst is how long one warning stands for every watch that expires. A
// restart of the API server expires them all.
const expiryBurst = time.Minute

// trouble is one thing for an operator to fix.
type trouble struct {
	key, name string
	// began and ended are its two log messages.
	began, ended string
}

var (
	discoveryTrouble = trouble{
		key: "source", name: "discovery",
		began: "Cannot discover kinds; still watching the known ones", ended: "Discovering kinds again",
	}
	definitionsTrouble = trouble{
		key: "source", name: "definitions",
		began: "Cannot watch CRDs or APIServices; looking for new kinds every " + blindInterval.String() + " instead",
		ended: "Watching CRDs and APIServices again",
	}
)

func serverTrouble(host string) trouble {
	return trouble{"server", host, "The API server is not ready; waiting for it", "The API server is ready again"}
}

func groupTrouble(group string) trouble {
	return trouble{"group", group, "Cannot watch an API group; check its APIService", "An API group is no longer failing"}
}

func kindTrouble(resource schema.GroupResource) trouble {
	return trouble{"resource", resource.String(), "Cannot watch a kind; its deletions go unseen until this is fixed", "Watching a kind again"}
}

func versionTrouble(resource schema.GroupResource) trouble {
	t := kindTrouble(resource)
	t.began = "Cannot watch a kind at its preferred version, so using another; check its conversion webhook"
	return t
}

// holder is whoever meets a trouble. Holders are compared with ==.
type holder interface{ holdsTrouble() }

func (*stream) holdsTrouble()   {}
func (*server) holdsTrouble()   {}
func (discovery) holdsTrouble() {}

// troubles warns when the first holder meets a trouble, and says when the last
// is clear of it. A holder keeps its first trouble until it is cleared.
type troubles struct {
	log *slog.Logger

	mu         sync.Mutex
	held       map[holder]trouble
	lastExpiry time.Time
}

func (t *troubles) raise(by holder, what trouble, cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, raised := t.held[by]; raised {
		return
	}
	if !t.isHeld(what) {
		t.log.Warn(what.began, what.key, what.name, "error", safetext.Clip(cause.Error(), 1000))
	}
	t.held[by] = what
}

// isHeld goes by what a trouble is about, so that it gets one warning however it changes.
func (t *troubles) isHeld(what trouble) bool {
	for _, held := range t.held {
		if held.key == what.key && held.name == what.name {
			return true
		}
	}
	return false
}

func (t *troubles) clear(by holder) {
	if what, last := t.forget(by); last {
		t.log.Info(what.ended, what.key, what.name)
	}
}

// forget is clear without a word, for a holder that ended and did not recover.
func (t *troubles) forget(by holder) (what trouble, last bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	what, raised := t.held[by]
	delete(t.held, by)
	return what, raised && !t.isHeld(what)
}

func (t *troubles) expired(resource schema.GroupResource) {
	// Events have no watch cache, so they get no bookmarks and expire when idle.
	if resource.Resource == kube.Events.Resource {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.lastExpiry) > expiryBurst {
		t.lastExpiry = time.Now()
		t.log.Warn("A watch expired; listing its kind again, and any others that expire with it", "resource", resource.String())
	}
}
