package console

import (
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
)

// maxForm bounds what a form may send.
const maxForm = 1 << 20

var headers = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"X-Content-Type-Options":       "nosniff",
	"Referrer-Policy":              "same-origin",
	"Cache-Control":                "no-store",
}

// listenOnLoopback looks no name up, so that no resolver has a say in who is let in.
func listenOnLoopback(address string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(address)
	if host == "localhost" {
		host = "127.0.0.1"
	}
	if err != nil || !net.ParseIP(host).IsLoopback() {
		return nil, fmt.Errorf("--addr %q is not a loopback HOST:PORT, such as 127.0.0.1:8080: the console acts with your rights, "+
			"so it serves only this machine", address)
	}
	return net.Listen("tcp", net.JoinHostPort(host, port))
}

// guard lets in one browser, and of that browser's pages only the console's own.
type guard struct {
	address, port string
	// home is where the link leads.
	home           string
	token, session string
	tokenUsed      atomic.Bool
}

func newGuard(address, home string) *guard {
	_, port, _ := net.SplitHostPort(address)
	return &guard{address: address, port: port, home: home, token: rand.Text(), session: rand.Text()}
}

func (g *guard) link() string { return "http://" + g.address + "/?token=" + g.token }

// cookieName has the port, since all the ports of a host share their cookies.
func (g *guard) cookieName() string { return "lastrites-" + g.port }

func (g *guard) protect(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(next, maxForm))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range headers {
			w.Header().Set(name, value)
		}
		switch {
		case !g.isOwn(r.Host):
			http.Error(w, "This console answers only as "+g.address+".", http.StatusForbidden)
		case startedElsewhere(r):
			http.Error(w, "This console answers only its own pages. Type or paste its address.", http.StatusForbidden)
		case r.URL.Query().Has("token"):
			g.exchange(w, r)
		case !g.hasSession(r):
			http.Error(w, "Open the link that `lastrites ui` printed.", http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// isOwn refuses a foreign name that has been made to resolve to this machine.
func (g *guard) isOwn(host string) bool {
	if _, _, err := net.SplitHostPort(host); err != nil {
		host += ":80"
	}
	return host == g.address || host == "localhost:"+g.port
}

// startedElsewhere covers reading too, and other ports of this host, to which a browser sends the cookie.
func startedElsewhere(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return site == "cross-site" || site == "same-site"
}

func (g *guard) hasSession(r *http.Request) bool {
	for _, cookie := range r.CookiesNamed(g.cookieName()) {
		if sameSecret(cookie.Value, g.session) {
			return true
		}
	}
	return false
}

// exchange gives the cookie for the token, once. The redirect keeps the token out of the history.
func (g *guard) exchange(w http.ResponseWriter, r *http.Request) {
	if g.hasSession(r) {
		http.Redirect(w, r, g.home, http.StatusSeeOther)
		return
	}
	if r.Method != http.MethodGet || !sameSecret(r.URL.Query().Get("token"), g.token) {
		http.Error(w, "That is not the link that `lastrites ui` printed.", http.StatusUnauthorized)
		return
	}
	used := g.tokenUsed.Swap(true)
	if used {
		http.Error(w, "The link has been used. Start `lastrites ui` again for a new one.", http.StatusUnauthorized)
		return
	}
	http.SetCookie(w, &http.Cookie{Name: g.cookieName(), Value: g.session, Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode})
	http.Redirect(w, r, g.home, http.StatusSeeOther)
}

func sameSecret(given, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}
