// Package wire is what both ends of a remote handler's call must agree on.
package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/lastrites/lastrites/internal/safetext"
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

// Crashed is the reason of an attempt that panicked or died of a signal.
const Crashed = "HandlerCrashed"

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

// Encode gives at most [MaxReply] bytes. It keeps the outcome at the cost of
// detail, and the message says what was left out.
func (r Reply) Encode() []byte {
	named := len(r.Resources) + len(r.Deleted)
	message := safetext.Clip(r.Message, 8000)
	r.Message = message
	r.Reason = fmt.Sprintf("%.100s", r.Reason)
	for {
		// Strings and a Delay cannot fail to encode.
		if text, _ := json.Marshal(r); len(text) <= MaxReply {
			return text
		}
		if len(r.Deleted) > 0 {
			r.Deleted = r.Deleted[:len(r.Deleted)*3/4]
		} else {
			r.Resources = r.Resources[:len(r.Resources)*3/4]
		}
		r.Message = fmt.Sprintf("(only %d of %d resources fit in a reply) %s", len(r.Resources)+len(r.Deleted), named, message)
	}
}

// Resource converts to and from the public workers.Resource.
type Resource struct {
	Type     string `json:"type"`
	ID       string `json:"id"`
	Name     string `json:"name,omitempty"`
	Location string `json:"location,omitempty"`
}

// UnmarshalJSON loses nothing that names a resource: a bare value is the ID, and
// so is a whole object that has neither an ID nor a name among other fields.
func (r *Resource) UnmarshalJSON(text []byte) error {
	if text[0] != '{' {
		return json.Unmarshal(text, (*Text)(&r.ID))
	}
	var fields struct{ Type, ID, Name, Location Text }
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	// The decoder fills the fields that it knows even so.
	hasOthers := decoder.Decode(&fields) != nil
	if hasOthers && fields.ID == "" && fields.Name == "" {
		fields.ID = Text(text)
	}
	*r = Resource{Type: string(fields.Type), ID: string(fields.ID), Name: string(fields.Name), Location: string(fields.Location)}
	return nil
}

// Text is a string, or any other JSON value as it was written, such as a number.
type Text string

// UnmarshalJSON takes null as no text.
func (t *Text) UnmarshalJSON(value []byte) error {
	if value[0] == '"' || string(value) == "null" {
		return json.Unmarshal(value, (*string)(t))
	}
	*t = Text(value)
	return nil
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
