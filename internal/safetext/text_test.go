package safetext_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/safetext"
)

func TestControlCodesAreSpelledOut(t *testing.T) {
	assert.Equal(t, `\x1b[2Jgrüß\r\n\t\u009b\u202e'`, safetext.Line("\x1b[2Jgrüß\r\n\t\u009b\u202e'"))
	assert.Equal(t, "one\\a\ntwo", safetext.Lines("one\a\ntwo"))
}

func TestClipKeepsWholeCharacters(t *testing.T) {
	assert.Equal(t, "gr…", safetext.Clip("grüß", 3))
	assert.Equal(t, "grüß", safetext.Clip("grüß", 6))
}

func TestOnlyACountOfOneIsSingular(t *testing.T) {
	assert.Equal(t, "0 tasks", safetext.Count(0, "task"))
	assert.Equal(t, "1 task", safetext.Count(1, "task"))
	assert.Equal(t, "2 dead letters", safetext.Count(2, "dead letter"))
}
