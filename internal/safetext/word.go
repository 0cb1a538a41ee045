package safetext

import (
	"fmt"
	"regexp"
	"strings"
)

// shellSafe leaves out a leading "=", which zsh expands.
var shellSafe = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)

// Word makes text one word of a command that a person will paste into a shell.
// The shell reads back the very same text, and a terminal sees no control code.
func Word(text string) string {
	if shellSafe.MatchString(text) {
		return text
	}
	if Line(text) == text {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	// Every shell has printf, but drops the line breaks at the end of its output.
	body := strings.TrimRight(text, "\n")
	var word strings.Builder
	word.WriteString(`"$(printf %b '`)
	for _, b := range []byte(body) {
		if shellSafe.Match([]byte{b}) {
			word.WriteByte(b)
		} else {
			fmt.Fprintf(&word, `\0%03o`, b)
		}
	}
	word.WriteString(`')"`)
	word.WriteString(strings.Repeat(`$'\n'`, len(text)-len(body)))
	return word.String()
}
