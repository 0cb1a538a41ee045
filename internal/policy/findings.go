package policy

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/lastrites/lastrites/internal/safetext"
)

// maxFaultsShown keeps an error short enough for a log line or a condition.
const maxFaultsShown = 10

// finding is a remark about a field, such as "spec.rules[0].after".
type finding struct{ path, message string }

// findings collects what is wrong with one policy.
type findings struct {
	faults, warnings []finding
	// tainted holds the path of each fault and of everything around it.
	tainted map[string]bool
}

func (f *findings) fail(path, format string, args ...any) {
	// A field that was dropped for its shape is not reported again as missing.
	if f.tainted[path] {
		return
	}
	f.faults = append(f.faults, finding{path, fmt.Sprintf(format, args...)})
	for end := len(path); end > 0; end = strings.LastIndexAny(path[:end], ".[") {
		f.tainted[path[:end]] = true
	}
}

func (f *findings) warn(path, format string, args ...any) {
	f.warnings = append(f.warnings, finding{path, fmt.Sprintf(format, args...)})
}

var rulePath = regexp.MustCompile(`^spec\.rules\[(\d+)\]\.(.*)`)

// line puts the policy in front of a finding, and calls its rule by name.
func (f finding) line(policy string, rules []*Rule) string {
	where := f.path
	if parts := rulePath.FindStringSubmatch(f.path); parts != nil {
		if i, err := strconv.Atoi(parts[1]); err == nil && i < len(rules) && rules[i].Name != "" {
			where = fmt.Sprintf("rule %q: %s", rules[i].Name, parts[2])
		}
	}
	return safetext.Line(safetext.Clip(policy+": "+where+": "+f.message, 1000))
}

// faultList is one error with a fault on each line, or nil.
func faultList(lines []string) error {
	if len(lines) == 0 {
		return nil
	}
	if hidden := len(lines) - maxFaultsShown; hidden > 0 {
		lines = append(lines[:maxFaultsShown:maxFaultsShown], fmt.Sprintf("and %d more", hidden))
	}
	return errors.New(strings.Join(lines, "\n"))
}
