package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/testenv"
)

func TestOnlyTheBrowserThatOpenedTheLinkGetsIn(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	namespace := cluster.Namespace(t)
	console := cluster.Console(t, "-n", namespace)
	assert.Regexp(t, `^http://127\.0\.0\.1:\d+/\?token=\w{26}$`, console.Link)
	b := open(t, console)
	b.sees("#empty", "Nothing matches")
	b.expect("location.search + document.cookie", "?namespace="+namespace)
	// An update moves no element that stays.
	b.expect(`{
		const part = (html) => Object.assign(document.createElement("div"), {innerHTML: html});
		const shown = part("a <p id=kept>b</p> c <i>gone</i> d"), wanted = "e <b>new</b> f <u>new</u> g <p id=\"kept\">h</p>";
		const changes = new MutationObserver(() => {});
		changes.observe(shown, {childList: true});
		morph(shown, part(wanted));
		const removed = changes.takeRecords().flatMap((change) => [...change.removedNodes]).filter(isElement);
		(shown.innerHTML === wanted) + " " + removed.map((element) => element.localName);
	}`, "true i")
	b.keys("?")
	b.sees("dialog[open]", "Keyboard")

	for _, url := range []string{console.Link, console.URL + "/ledger"} {
		status, _ := testenv.Get(t, http.DefaultClient, url)
		assert.Equal(t, http.StatusUnauthorized, status, url)
	}

	// To a browser another port is the same site, so it sends the cookie along.
	neighbour := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method="post" action="%s/dead-letters/replay"><button name="all">Go</button></form>`, console.URL)
	}))
	t.Cleanup(neighbour.Close)
	b.do(chromedp.Navigate(neighbour.URL))
	b.follow("button")
	b.sees("body", "answers only its own pages")
}

func TestAPageSaysThatItIsOutOfDateOnlyWhileItIs(t *testing.T) {
	t.Parallel()
	const warns = `String(document.querySelector("#offline").checkVisibility())`
	cluster := testenv.SharedCluster(t)
	b := open(t, cluster.Console(t, "-n", cluster.Namespace(t)))
	b.expect(warns, "false")
	b.expect(`window.realFetch = fetch; window.fetch = () => Promise.reject(); ""`, "")
	b.expect(warns, "true")
	b.expect(`window.fetch = realFetch; ""`, "")
	b.expect(warns, "false")
}

func TestWrongFlagsAreRefusedBeforeAnythingIsServed(t *testing.T) {
	t.Parallel()
	cluster := testenv.SharedCluster(t)
	for why, flags := range map[string][]string{
		"not a loopback":          {"--addr", ":0"},
		`no context "absent"`:     {"--contexts", "throwaway,absent"},
		"twice":                   {"--contexts", "throwaway,throwaway"},
		"leave out --context":     {"--contexts", "throwaway", "--context", "throwaway"},
		"--contexts is empty":     {"--contexts", ""},
		"absent.yaml":             {"--policy", "absent.yaml"},
		`context "gone" does not`: {"--context", "gone"},
	} {
		out := cluster.Lastrites(t, append([]string{"ui", "--no-browser"}, flags...)...)
		assert.Equal(t, 1, out.ExitCode, why)
		assert.Contains(t, out.Stderr, why)
		assert.Empty(t, out.Stdout, why)
	}
}
