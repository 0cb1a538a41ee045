package plain_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/plain"
)

func TestControlCodesAreSpelledOut(t *testing.T) {
	assert.Equal(t, `\x1b[2Jgrüß\r\n\t\u009b\u202e'`, plain.Line("\x1b[2Jgrüß\r\n\t\u009b\u202e'"))
	assert.Equal(t, "one\\a\ntwo", plain.Lines("one\a\ntwo"))
}

func TestClipKeepsWholeCharacters(t *testing.T) {
	assert.Equal(t, "gr…", plain.Clip("grüß", 3))
	assert.Equal(t, "grüß", plain.Clip("grüß", 6))
}
