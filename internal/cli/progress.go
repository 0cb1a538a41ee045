package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/lastrites/lastrites/internal/safetext"
)

const eraseLine = "\r\x1b[K"

// progress prints news from many goroutines. On a terminal it keeps a line of status below it.
type progress struct {
	out io.Writer
	// readerQuit is called when out is a pipe that has been closed.
	readerQuit func(error)
	began      time.Time

	mu                 sync.Mutex
	live               bool
	removed, confirmed int
}

func isTerminal(out io.Writer) bool {
	file, isFile := out.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// start returns what takes the status off the screen.
func (p *progress) start() (stop func()) {
	p.began = time.Now()
	stopped := make(chan struct{})
	go func() {
		for ticks := time.Tick(time.Second); ; {
			select {
			case <-ticks:
				p.above(func() {})
			case <-stopped:
				return
			}
		}
	}()
	return func() {
		close(stopped)
		p.above(func() { p.live = false })
	}
}

// above lets nothing else print meanwhile, so that it can also ask a question.
func (p *progress) above(write func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.live {
		fmt.Fprint(p.out, eraseLine)
	}
	write()
	if p.live {
		fmt.Fprintf(p.out, "%d of %d removed, %s", p.removed, p.confirmed, time.Since(p.began).Truncate(time.Second))
	}
}

func (p *progress) news(text string) {
	p.above(func() {
		if _, err := fmt.Fprintln(p.out, safetext.Line(text)); errors.Is(err, syscall.EPIPE) {
			p.readerQuit(err)
		}
	})
}

func (p *progress) status(removed, confirmed int) {
	p.above(func() { p.removed, p.confirmed = removed, confirmed })
}
