package call

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/lastrites/lastrites/workers/internal/backend"
	"github.com/lastrites/lastrites/workers/internal/wire"
)

// MaxOutput is how much of an HTTP body or of a program's stdout is searched
// for a web page or a contradiction.
const MaxOutput = 4 << 20

// Output is an HTTP body or a program's stdout. Unlike a reply over NATS, it
// may be anything.
type Output struct {
	// details has an outcome only if the output names one.
	details wire.Reply
	page    bool
	// Text is set if the output is no JSON object, so that all of it is the message.
	Text bool
}

var (
	pageTag = regexp.MustCompile(`(?i)<(!doctype html|/?html|/?body|form|script|meta)[\s>]`)
	// bareWord is all that an answer may say under a content type of HTML.
	bareWord = regexp.MustCompile(`(?i)^(ok|done|cleaned|deleted|success|pending|retry|refused)?$`)
	// spokenOutcome finds a reply among a log's lines or in broken JSON, and a bare word.
	spokenOutcome = regexp.MustCompile(`(?i)["']outcome["']\s*:\s*["'](\w+)|^"?(pending|retry|refused)"?$`)
)

// ReadOutput takes what it can from an output, whose content type may be empty.
// The message says what it had to leave.
func ReadOutput(text []byte, contentType string) Output {
	size := len(text)
	text = backend.Text(text)
	var output Output
	if bytes.HasPrefix(text, []byte("{")) && json.Valid(text) {
		output.details = readFields(text)
	} else {
		output = Output{details: readText(string(text)), page: isPage(text, contentType), Text: true}
	}
	if size > wire.MaxReply {
		output.details = wire.Reply{
			Outcome: output.details.Outcome,
			Message: fmt.Sprintf("the handler's message and resources were ignored: its answer is over %d bytes", wire.MaxReply),
		}
	}
	return output
}

// isPage allows for frameworks that call a bare "ok" HTML. Any other text of that
// type may be a proxy's, such as "Please sign in", with or without tags.
func isPage(text []byte, contentType string) bool {
	if strings.Contains(strings.ToLower(contentType), "html") {
		return !bareWord.Match(text)
	}
	return pageTag.Match(text) || strings.HasPrefix(http.DetectContentType(text), "text/html")
}

func readText(text string) wire.Reply {
	reply := wire.Reply{Message: text}
	if spoken := spokenOutcome.FindAllStringSubmatch(text, -1); spoken != nil {
		last := spoken[len(spoken)-1]
		reply.Outcome = last[1] + last[2]
	}
	return reply
}

// readFields decodes each field alone, so that a bad one costs no other.
func readFields(object []byte) wire.Reply {
	var fields struct {
		Outcome, Reason, Message       wire.Text
		RetryAfter, Resources, Deleted json.RawMessage
	}
	// Any valid object fits these types.
	_ = json.Unmarshal(object, &fields)
	reply := wire.Reply{Outcome: string(fields.Outcome), Message: string(fields.Message)}
	// Many servers' errors have a "reason". Policy may strip by ours, so it
	// counts only in JSON that was written for lastrites.
	if reply.Outcome != "" {
		reply.Reason = string(fields.Reason)
	}
	decode := func(name string, value json.RawMessage, into any) {
		if value != nil && json.Unmarshal(value, into) != nil {
			reply.Message = strings.TrimSpace(fmt.Sprintf("(ignored the malformed %s: %s) %s", name, value, reply.Message))
		}
	}
	decode("retryAfter", fields.RetryAfter, &reply.RetryAfter)
	decode("resources", fields.Resources, &reply.Resources)
	decode("deleted", fields.Deleted, &reply.Deleted)
	return reply
}

// Reply joins the output to the outcome of the status or exit code. That stands,
// unless it is "cleaned" and the output denies it.
func (o Output) Reply(outcome string) wire.Reply {
	reply := o.details
	reply.Outcome = outcome
	if outcome != wire.Cleaned {
		return reply
	}
	if o.page {
		return wire.Reply{Outcome: wire.Retry, Message: "the answer is a web page, such as a proxy's sign-in page, which confirms no cleanup; " +
			"a handler answers in JSON or plain text"}
	}
	switch said := strings.ToLower(o.details.Outcome); said {
	case "", wire.Cleaned:
	case wire.Pending, wire.Retry, wire.Refused:
		reply.Outcome = said
		reply.Message = fmt.Sprintf("(the answer's outcome is %s) %s", said, reply.Message)
	default:
		reply.Outcome, reply.Reason = wire.Retry, ""
		reply.Message = fmt.Sprintf("(the answer's outcome is %q, not cleaned) %s", o.details.Outcome, reply.Message)
	}
	reply.Message = strings.TrimSpace(reply.Message)
	return reply
}
