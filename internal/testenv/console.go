package testenv

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Console is a `lastrites ui` process.
type Console struct {
	// Link works once. URL is where the pages are.
	Link, URL string
	PID       int
}

// Console starts the console. At the end of the test it has to stop well.
func (c *Cluster) Console(t testing.TB, args ...string) *Console {
	t.Helper()
	process := c.Command(t, append([]string{"ui", "--no-browser"}, args...)...)
	var stderr bytes.Buffer
	process.Stderr = &stderr
	stdout, err := process.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, process.Start())
	t.Cleanup(func() {
		_ = process.Process.Signal(syscall.SIGTERM)
		assert.NoError(t, process.Wait(), "%s", &stderr)
	})
	link, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	url, _, _ := strings.Cut(link, "/?")
	return &Console{Link: strings.TrimSpace(link), URL: url, PID: process.Process.Pid}
}

// Enter uses the link up, and returns a client that has the cookie.
func (c *Console) Enter(t testing.TB) *http.Client {
	t.Helper()
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	client := &http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	status, _ := Get(t, client, c.Link)
	require.Equal(t, http.StatusSeeOther, status)
	return client
}

// Get fetches a page.
func Get(t require.TestingT, client *http.Client, url string) (status int, body string) {
	response, err := client.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}
