package workers

// Reason says why an attempt failed. The last attempt's reason becomes the
// dead letter's, and policy decides by it whether to strip.
type Reason string

// The reasons that a handler can give.
const (
	// CleanupFailed is the reason of any error that has no other.
	CleanupFailed Reason = "CleanupFailed"
	// Unreachable means that the backend gave no answer at all.
	Unreachable Reason = "Unreachable"
	// Refused means that the backend, or the handler, will not do it.
	Refused Reason = "Refused"
	// CredentialsMissing means that there is nothing to log in with.
	CredentialsMissing Reason = "CredentialsMissing"
	// CredentialsRejected means that the backend turned the login down.
	CredentialsRejected Reason = "CredentialsRejected"
	// HandlerUnavailable means that nobody serves the named handler.
	HandlerUnavailable Reason = "HandlerUnavailable"
)

// Error is a failed attempt with a reason. It may be wrapped.
type Error struct {
	Reason Reason
	// Terminal is set when another attempt cannot help.
	Terminal bool
	Err      error
}

// Retryable marks err as worth another attempt.
func Retryable(reason Reason, err error) error {
	return &Error{Reason: reason, Err: err}
}

// Terminal marks err as needing a person, so the task is dead-lettered at once.
func Terminal(reason Reason, err error) error {
	return &Error{Reason: reason, Terminal: true, Err: err}
}

func (e *Error) Error() string {
	if e.Err == nil {
		return string(e.Reason)
	}
	return e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }
