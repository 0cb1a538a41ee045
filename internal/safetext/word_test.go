package safetext_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/safetext"
)

func TestAShellReadsAWordBackAsItWas(t *testing.T) {
	for _, text := range []string{
		"", "example.com/sync_c-1", "=ls", "~", "grüß", `it's "$(echo x)"; * \n`,
		"new\nline", "\x1b[2J1", "-n\t100% `id` \\c'!", "left\u202eright", "not\xffUTF-8", "last\n\n",
	} {
		word := safetext.Word(text)
		assert.Equal(t, word, safetext.Line(word), "a terminal shows it as it is")
		shells := []string{"bash", "sh"}
		if strings.HasSuffix(text, "\n") {
			shells = shells[:1]
		}
		for _, shell := range shells {
			read, err := exec.CommandContext(t.Context(), shell, "-c", "printf '[%s]' "+word).Output()
			require.NoError(t, err, word)
			assert.Equal(t, "["+text+"]", string(read), "%s: %s", shell, word)
		}
	}
}
