package console

import (
	"fmt"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/lastrites/lastrites/internal/safetext"
)

func age(since time.Time) string { return duration.HumanDuration(max(0, time.Since(since))) }

func moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

func number(n int) string { return message.NewPrinter(language.English).Sprint(n) }

func count(n int, noun string) string {
	_, counted, _ := strings.Cut(safetext.Count(n, noun), " ")
	return number(n) + " " + counted
}

// title starts one of our own words with a capital.
func title(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

// tones are the style sheet's names for how a stake, an action, an outcome or a state should strike a reader.
var tones = map[string]string{
	"Leaks": "bad", "Protected": "guarded", "Unknown": "warn", "NothingToClean": "good",
	"Strip": "bad", "Release": "good", "Clean": "guarded", "Reclaim": "good", "Repair": "guarded", "Approve": "guarded", "Delete": "warn",
	"Evict": "warn", "Failed": "bad", "Open": "warn", "Done": "good",
	"DeadLettered": "bad", "Stripping": "warn", "BackingOff": "warn", "Running": "good",
}

func tone(word any) string { return tones[fmt.Sprint(word)] }

// weight is the style sheet's name for a line of an entry. One that is indented belongs to the line before.
func weight(line string) string {
	switch {
	case strings.HasPrefix(line, "  WARNING"), strings.HasPrefix(line, "  The cleanup destroys"):
		return "under bad"
	case strings.HasPrefix(line, " "):
		return "under"
	}
	return ""
}
