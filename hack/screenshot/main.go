// Command screenshot takes the README's picture of the console: the demo's stuck namespace. `make screenshot` runs it.
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/lastrites/lastrites/internal/testenv/browser"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: screenshot FILE LINK")
		os.Exit(2)
	}
	if err := shoot(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "the screenshot failed:", err)
		os.Exit(1)
	}
}

func shoot(file, link string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	ctx, stop, err := browser.Start(ctx)
	if err != nil {
		return err
	}
	defer stop()
	err = chromedp.Do(ctx,
		chromedp.EmulateViewport(1400, 662, chromedp.EmulateScale(1.5)),
		chromedp.Navigate(link),
		chromedp.Click(chromedp.CSS(`.held a[href="/objects/namespace/shop"]`)),
		chromedp.WaitVisible(chromedp.CSS("#graph")),
		chromedp.MouseEvent("mouseMoved", 0, 0),
	)
	if err != nil {
		return err
	}
	picture, err := chromedp.Run(ctx, chromedp.CaptureScreenshot())
	if err != nil {
		return err
	}
	return os.WriteFile(file, picture, 0o644)
}
