// Package browser starts a headless Chromium, for the console's tests and its screenshot.
package browser

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/lastrites/lastrites/internal/testenv/controlplane"
)

// Start returns the context of a browser that has a new profile, and makes no requests of its own.
func Start(ctx context.Context) (_ context.Context, stop func(), err error) {
	path, err := find()
	if err != nil {
		return nil, nil, err
	}
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.WSURLReadTimeout(2 * time.Minute), chromedp.DisableGPU,
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-sync", true),
		// Chromium does not start as root with its sandbox, and everybody else keeps it.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	})
	ctx, stopProcess := chromedp.NewExecAllocator(ctx, options...)
	ctx, stopBrowser := chromedp.NewContext(ctx)
	stop = func() {
		stopBrowser()
		stopProcess()
	}
	if err := chromedp.Do(ctx); err != nil {
		stop()
		return nil, nil, err
	}
	return ctx, stop, nil
}

func find() (string, error) {
	if path, err := exec.LookPath("chromium"); err == nil {
		return path, nil
	}
	return controlplane.Tool("chromium")
}
