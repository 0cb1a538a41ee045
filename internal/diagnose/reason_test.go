package diagnose

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryRootCauseIsComplete(t *testing.T) {
	page, err := os.ReadFile("../../docs/troubleshooting.md")
	require.NoError(t, err)
	_, sections, _ := strings.Cut(string(page), "\n## Root causes\n")
	sections, _, _ = strings.Cut(sections, "\n## ")
	documented := map[Reason]bool{}
	for _, heading := range regexp.MustCompile(`(?m)^### (.+)$`).FindAllStringSubmatch(sections, -1) {
		reason := Reason(heading[1])
		documented[reason] = true
		if _, exists := Reasons()[reason]; !exists {
			t.Errorf("docs/troubleshooting.md describes %s, which no file registers", reason)
		}
	}

	assert.Len(t, Reasons(), len(definitions), "a reason is registered twice")
	for _, d := range definitions {
		if !documented[d.reason] {
			t.Errorf("%s: add a section \"### %[1]s\" under \"Root causes\" in docs/troubleshooting.md", d.reason)
		}
		if d.Handling == 0 {
			t.Errorf("%s: give its Handling, which says what resolve does", d.reason)
		}
		if d.Outlook == 0 {
			t.Errorf("%s: give its Outlook, which says whether a teardown goes on waiting", d.reason)
		}
		if d.ofObject == nil && d.ofFinalizer == nil {
			t.Errorf("%s: give its check, as ofObject or ofFinalizer", d.reason)
		}
		assert.FileExists(t, "cause_"+strings.ToLower(string(d.reason))+".go", "%s has a file of its own", d.reason)
	}
}
