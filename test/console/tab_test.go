// Package console_test drives `lastrites ui` in headless Chromium, on a real control plane.
package console_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/testenv"
	"github.com/lastrites/lastrites/internal/testenv/browser"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var sharedBrowser = sync.OnceValues(func() (context.Context, error) {
	ctx, stop, err := browser.Start(context.Background())
	if err == nil {
		testenv.AtExit(stop)
	}
	return ctx, err
})

// tab is a person's window on one console. They use only the keyboard, which a page that moves cannot make miss.
type tab struct {
	*testenv.Console
	t   *testing.T
	ctx context.Context
}

// open follows a console's link. The test fails on any error of a script, and on anything that the page's own policy forbids.
func open(t *testing.T, console *testenv.Console) *tab {
	t.Helper()
	shared, err := sharedBrowser()
	require.NoError(t, err)
	ctx, closeTab := chromedp.NewContext(shared, chromedp.WithNewBrowserContext())
	b := &tab{console, t, ctx}
	messages := chromedp.Console(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.Type == chromedp.ConsoleException || strings.Contains(message.Text, "Content Security Policy") {
				t.Errorf("the browser says: %s", message.Text)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		listening.Wait()
	})
	b.do(chromedp.EmulateViewport(1400, 900), chromedp.Navigate(console.Link))
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testenv.Patience)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, steps...))
}

func (b *tab) visit(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.URL + path))
}

// until evaluates a script on pages that have loaded, until its text passes a check.
func (b *tab) until(script string, check func(ct *assert.CollectT, text string)) {
	b.t.Helper()
	testenv.Eventually(b.t, func(ct *assert.CollectT) {
		text, err := b.evaluate(`if (document.readyState !== "complete") throw "loading"; ` + script)
		require.NoError(ct, err, script)
		check(ct, text)
	})
}

func (b *tab) evaluate(script string) (string, error) {
	return chromedp.Run(b.ctx, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
}

func (b *tab) expect(script, want string) {
	b.t.Helper()
	b.until(script, func(ct *assert.CollectT, text string) { assert.Equal(ct, want, text) })
}

// textOf is the visible text of all that a selector finds. It fails with the page's own text if that is nothing.
func textOf(selector string) string {
	return fmt.Sprintf(`{
		const found = [...document.querySelectorAll(%q)];
		if (!found.length) throw "not on the page: " + document.body.innerText;
		found.map((e) => e.innerText).join(" ").replace(/\s+/g, " ");
	}`, selector)
}

// sees waits until a part of the page has all the texts.
func (b *tab) sees(selector string, texts ...string) {
	b.t.Helper()
	b.until(textOf(selector), func(ct *assert.CollectT, text string) {
		for _, want := range texts {
			assert.Contains(ct, text, want)
		}
	})
}

// misses waits until a part of the page is there without a text.
func (b *tab) misses(selector, unwanted string) {
	b.t.Helper()
	b.until(textOf(selector), func(ct *assert.CollectT, text string) { assert.NotContains(ct, text, unwanted) })
}

// focus waits for a control that can take it.
func (b *tab) focus(selector string) {
	b.t.Helper()
	b.expect(fmt.Sprintf(`{
		const control = document.querySelector(%q);
		control?.focus();
		document.activeElement === control ? "focused" : document.body.innerText;
	}`, selector), "focused")
}

func (b *tab) keys(typed string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(typed))
}

func (b *tab) fill(selector, typed string) {
	b.t.Helper()
	b.focus(selector)
	b.keys(typed)
}

func (b *tab) tick(selector string) { b.fill(selector, " ") }

// leave waits for the page that some keys lead to.
func (b *tab) leave(typed string) {
	b.t.Helper()
	b.expect(`window.leaving = "leaving"`, "leaving")
	b.keys(typed)
	b.expect(`window.leaving ?? "arrived"`, "arrived")
}

// follow presses a link or a button, and waits for the next page.
func (b *tab) follow(selector string) {
	b.t.Helper()
	b.focus(selector)
	b.leave("\r")
}

// confirm answers the plan on the page, and waits for its end.
func (b *tab) confirm(typed, end string) {
	b.t.Helper()
	if typed != "" {
		b.fill("[name=typed]", typed)
	}
	b.follow("#do-Confirm")
	b.sees("#phase", end)
}

// post sends a form as the page's own script could, past any button that is disabled. It returns the status and the answer.
func (b *tab) post(path, form string) string {
	b.t.Helper()
	return b.fetch(fmt.Sprintf(`%q, {method: "POST", body: new URLSearchParams(%q)}`, path, form))
}

func (b *tab) fetch(arguments string) string {
	b.t.Helper()
	answer, err := b.evaluate(`fetch(` + arguments + `).then(async (r) => r.status + " " + await r.text())`)
	require.NoError(b.t, err)
	return answer
}

func (b *tab) value(script string) (value string) {
	b.t.Helper()
	b.until(script, func(_ *assert.CollectT, text string) { value = text })
	return value
}

// fitsAPhone checks that a narrow window needs no scrolling sideways.
func (b *tab) fitsAPhone() {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(390, 800))
	b.expect(`String(document.documentElement.scrollWidth <= innerWidth)`, "true")
	b.do(chromedp.EmulateViewport(1400, 900))
}

// admin is a person of the test's own, with every right.
func admin(t *testing.T) (cluster *testenv.Cluster, name string) {
	t.Helper()
	name = testenv.Unique("person")
	shared := testenv.SharedCluster(t)
	shared.Create(t, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s},
		roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: User, name: %[1]s}]}`, name)
	cluster = shared.As(t, name)
	testenv.Eventually(t, func(ct *assert.CollectT) {
		_, err := cluster.Client.ClusterID(t.Context())
		assert.NoError(ct, err)
	})
	return cluster, name
}
