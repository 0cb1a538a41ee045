package remove_test

import (
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/testenv/memcluster"
)

// cost is what the reads of some batches have asked of the API server.
type cost struct{ pages, pageLengths, byName, longestURL int }

// site is a cluster with 400 objects.
type site struct {
	namePrefix      string
	refusesSelector bool
}

// readBatches examines batches of 32, each from its first object on. None of them goes.
func (s site) readBatches(t *testing.T, firsts ...int) (spent cost) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		// The last shared read lingers for company.
		defer time.Sleep(time.Second)
		kind := kube.Kind{Group: "example.com", Version: "v1", Kind: "Gadget", Resource: "gadgets"}
		cluster := memcluster.New(t, kind)
		var targets []task.Target
		for i := range 400 {
			object := cluster.Add(kind, "{metadata: {name: g%s%03d, finalizers: [example.com/f]}}", s.namePrefix, i)
			targets = append(targets, task.On(cluster.Delete(object), "example.com/f"))
		}
		var mu sync.Mutex
		cluster.Fail = func(request *http.Request) error {
			if s.refusesSelector && request.FormValue("fieldSelector") != "" {
				return apierrors.NewTooManyRequests(kube.CacheNotReady, 0)
			}
			mu.Lock()
			defer mu.Unlock()
			if length, err := strconv.Atoi(request.FormValue("limit")); err == nil {
				spent.pages++
				spent.pageLengths += length
			} else {
				spent.byName++
			}
			spent.longestURL = max(spent.longestURL, len(request.URL.String()))
			return nil
		}
		checker := remove.NewChecker(remove.Config{
			Client: cluster.Client, Catalog: catalog.Builtin(), Rules: func() remove.Rules { return &policy.Set{} },
		})
		for _, first := range firsts {
			var examining sync.WaitGroup
			for _, target := range targets[first : first+32] {
				examining.Go(func() {
					c, err := checker.Examine(t.Context(), target)
					if assert.NoError(t, err) {
						assert.Equal(t, target, c.Target())
					}
				})
			}
			examining.Wait()
		}
	})
	return spent
}

func TestAPageLeavesOutWhatTheLastOnesFound(t *testing.T) {
	spent := site{}.readBatches(t, 0, 32, 64, 96, 128)
	assert.Zero(t, spent.byName)
	assert.Equal(t, 100+4*40, spent.pageLengths)
}

func TestAPageHasRoomForWhatStaysInFront(t *testing.T) {
	assert.Zero(t, site{}.readBatches(t, 50, 82, 114).byName)
}

func TestWhatAPageHasFoundCanBeFoundAgain(t *testing.T) {
	assert.Zero(t, site{}.readBatches(t, 0, 32, 0).byName)
}

func TestOnePageThatMissesIsForgivenAndTwoAreNot(t *testing.T) {
	assert.Equal(t, 32, site{}.readBatches(t, 200, 0, 32).byName)
	assert.Equal(t, 2, site{}.readBatches(t, 200, 232, 264, 296).pages)
}

func TestAServerThatTakesNoSelectorStillGivesPages(t *testing.T) {
	assert.Zero(t, site{refusesSelector: true}.readBatches(t, 0, 32, 64).byName)
}

func TestLongNamesDoNotMakeALongURL(t *testing.T) {
	spent := site{namePrefix: strings.Repeat("g", 240)}.readBatches(t, 0, 32, 64)
	assert.Less(t, spent.longestURL, 8<<10)
}
