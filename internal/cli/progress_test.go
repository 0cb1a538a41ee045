package cli

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestProgressKeepsAStatusLineOnlyOnATerminal(t *testing.T) {
	for live, want := range map[bool][]string{
		false: {"released a\n"},
		true:  {"", "1 of 2 removed, 0s", "released a\n1 of 2 removed, 0s", "1 of 2 removed, 1s", ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			var out strings.Builder
			p := &progress{out: &out, live: live}
			stop := p.start()
			p.status(1, 2)
			p.news("released a")
			time.Sleep(1500 * time.Millisecond)
			stop()
			assert.Equal(t, want, strings.Split(out.String(), eraseLine))
		})
	}
}
