package console

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const address = "127.0.0.1:8123"

func ask(g *guard, method, url string, headers ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, url, nil)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	answer := httptest.NewRecorder()
	g.protect(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP(answer, request)
	return answer
}

func TestTheTokenIsExchangedOnce(t *testing.T) {
	g := newGuard(address, "/")
	assert.Equal(t, http.StatusUnauthorized, ask(g, http.MethodGet, "http://"+address+"/?token=guess").Code)
	assert.Equal(t, http.StatusUnauthorized, ask(g, http.MethodHead, g.link()).Code)

	first := ask(g, http.MethodGet, g.link())
	require.Equal(t, http.StatusSeeOther, first.Code)
	cookie, err := http.ParseSetCookie(first.Header().Get("Set-Cookie"))
	require.NoError(t, err)
	assert.True(t, cookie.HttpOnly)
	assert.Equal(t, http.SameSiteStrictMode, cookie.SameSite)
	assert.NotEqual(t, g.token, cookie.Value)

	second := ask(g, http.MethodGet, g.link())
	assert.Equal(t, http.StatusUnauthorized, second.Code)
	assert.Empty(t, second.Header().Get("Set-Cookie"))
	assert.Equal(t, http.StatusSeeOther, ask(g, http.MethodGet, g.link(), "Cookie", cookie.Name+"="+cookie.Value).Code)
}

func TestOnlyTheConsolesOwnPagesAreAnswered(t *testing.T) {
	g := newGuard(address, "/")
	cookie := g.cookieName() + "=" + g.session
	for name, c := range map[string]struct {
		method, host string
		headers      []string
		status       int
	}{
		"its own form":             {http.MethodPost, address, []string{"Sec-Fetch-Site", "same-origin"}, http.StatusOK},
		"an address that is typed": {http.MethodGet, "localhost:8123", []string{"Sec-Fetch-Site", "none"}, http.StatusOK},
		"no cookie":                {http.MethodGet, address, []string{"Cookie", ""}, http.StatusUnauthorized},
		"the token as a cookie":    {http.MethodGet, address, []string{"Cookie", g.cookieName() + "=" + g.token}, http.StatusUnauthorized},
		"another name":             {http.MethodGet, "console.example:8123", nil, http.StatusForbidden},
		"another port":             {http.MethodGet, "127.0.0.1:8124", nil, http.StatusForbidden},
		"a read from another site": {http.MethodGet, address, []string{"Sec-Fetch-Site", "cross-site"}, http.StatusForbidden},
		"a read from another port": {http.MethodGet, address, []string{"Sec-Fetch-Site", "same-site"}, http.StatusForbidden},
		"an old browser's form":    {http.MethodPost, address, []string{"Origin", "http://127.0.0.1:8124"}, http.StatusForbidden},
	} {
		answer := ask(g, c.method, "http://"+c.host+"/ledger", append([]string{"Cookie", cookie}, c.headers...)...)
		assert.Equal(t, c.status, answer.Code, name)
		assert.Contains(t, answer.Header().Get("Content-Security-Policy"), "default-src 'none'", name)
		assert.NotContains(t, answer.Header().Get("Content-Security-Policy"), "unsafe", name)
	}
}

func TestOnlyLoopbackIsServed(t *testing.T) {
	for _, refused := range []string{":0", "0.0.0.0:0", "[::]:0", "console.example:0", "127.0.0.1"} {
		_, err := listenOnLoopback(refused)
		assert.ErrorContains(t, err, "not a loopback", refused)
	}
	listener, err := listenOnLoopback("localhost:0")
	require.NoError(t, err)
	assert.NoError(t, listener.Close())
}
