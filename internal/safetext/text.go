// Package safetext keeps other people's text from acting as anything but text.
package safetext

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// Line spells out every control code, line breaks and direction overrides
// included, so that text cannot move the cursor or forge a row.
func Line(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
			continue
		}
		out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
	}
	return out.String()
}

// Lines is [Line] for a message of our own that keeps its line breaks.
func Lines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Line(line)
	}
	return strings.Join(lines, "\n")
}

// Clip cuts text to about limit bytes, and marks the cut.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// Count is "1 dead letter" or "2 dead letters".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// Some joins the first few names and counts the rest.
func Some(names []string, few int) string {
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}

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
