// Package wire is what both ends of a remote handler's call must agree on.
package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"time"
)

// MaxReply is the longest answer that lastrites reads.
const MaxReply = 256 << 10

// The outcomes that a reply can name.
const (
	Cleaned = "cleaned"
	Pending = "pending"
	Retry   = "retry"
	Refused = "refused"
)

// Reply is a remote handler's answer to one attempt.
type Reply struct {
	Outcome    string `json:"outcome"`
	Reason     string `json:"reason,omitempty"`
	Message    string `json:"message,omitempty"`
	RetryAfter Delay  `json:"retryAfter,omitempty"`
	// Resources were deleted if the outcome is Cleaned, and otherwise remain.
	Resources []Resource `json:"resources,omitempty"`
	// Deleted is what an attempt with another outcome did delete.
	Deleted []Resource `json:"deleted,omitempty"`
}

// Resource converts to and from the public workers.Resource.
type Resource struct {
	Type     string `json:"type"`
	ID       string `json:"id"`
	Name     string `json:"name,omitempty"`
	Location string `json:"location,omitempty"`
}

// UnmarshalJSON also takes a bare string, as the ID.
func (r *Resource) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		return json.Unmarshal(text, &r.ID)
	}
	type fields Resource
	return json.Unmarshal(text, (*fields)(r))
}

// Delay is a number of seconds, or a duration such as "1m30s".
type Delay time.Duration

// longestDelay keeps a wild number from overflowing. The rule's retry.deadline
// is the bound that matters.
const longestDelay = 365 * 24 * time.Hour

// Seconds makes a delay of a number that someone else chose.
func Seconds(seconds float64) Delay {
	return Delay(min(max(seconds, 0), longestDelay.Seconds()) * float64(time.Second))
}

// MarshalJSON writes a duration.
func (d Delay) MarshalJSON() ([]byte, error) { return json.Marshal(time.Duration(d).String()) }

// UnmarshalJSON reads either form. A negative delay is none.
func (d *Delay) UnmarshalJSON(text []byte) error {
	var seconds json.Number
	if json.Unmarshal(text, &seconds) == nil {
		// Null and numbers out of range give 0 and an infinity, which both serve.
		number, _ := seconds.Float64()
		*d = Seconds(number)
		return nil
	}
	var written string
	if json.Unmarshal(text, &written) == nil {
		if delay, err := time.ParseDuration(written); err == nil {
			*d = Delay(max(delay, 0))
			return nil
		}
	}
	return errors.New(`retryAfter is neither a number of seconds nor a duration such as "30s"`)
}

// Queue is the queue group in which a handler's replicas share the work.
const Queue = "lastrites"

// Subject is where the named handler is asked.
func Subject(name string) string { return "lastrites.handlers." + name }

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*(\.[A-Za-z0-9_-]+)*$`)

// CheckName refuses a name that would act as a wildcard or break a subject.
func CheckName(name string) error {
	if len(name) > 253 || !validName.MatchString(name) {
		return fmt.Errorf("%q cannot name a handler: use letters, digits and hyphens", name)
	}
	return nil
}
