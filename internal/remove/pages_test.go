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

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/policy"
	"github.com/lastrites/lastrites/internal/remove"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/testenv/memcluster"
)

// cost is what the reads of some batches have asked of the API server.
type cost struct{ pages, pageLengths, byName, longestURL int }

// readBatches examines batches of 32, each from its first object on. None of them goes.
func readBatches(t *testing.T, prefix string, firsts ...int) (spent cost) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		// The last shared read lingers for company.
		defer time.Sleep(time.Second)
		kind := kube.Kind{Group: "example.com", Version: "v1", Kind: "Gadget", Resource: "gadgets"}
		cluster := memcluster.New(t, kind)
		var targets []task.Target
		for i := range 400 {
			object := cluster.Add(kind, "{metadata: {name: %s%03d, finalizers: [example.com/f]}}", prefix, i)
			targets = append(targets, task.On(cluster.Delete(object), "example.com/f"))
		}
		var mu sync.Mutex
		cluster.Fail = func(request *http.Request) error {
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
	spent := readBatches(t, "g", 0, 32, 64, 96, 128)
	assert.Zero(t, spent.byName)
	assert.Equal(t, 100+4*40, spent.pageLengths)
}

func TestAPageHasRoomForWhatStaysInFront(t *testing.T) {
	assert.Zero(t, readBatches(t, "g", 50, 82, 114).byName)
}

func TestWhatAPageHasFoundCanBeFoundAgain(t *testing.T) {
	assert.Zero(t, readBatches(t, "g", 0, 32, 0).byName)
}

func TestOnePageThatMissesIsForgivenAndTwoAreNot(t *testing.T) {
	assert.Equal(t, 32, readBatches(t, "g", 200, 0, 32).byName)
	assert.Equal(t, 2, readBatches(t, "g", 200, 232, 264, 296).pages)
}

func TestLongNamesDoNotMakeALongURL(t *testing.T) {
	spent := readBatches(t, strings.Repeat("g", 250), 0, 32, 64)
	assert.Less(t, spent.longestURL, 8<<10)
}
