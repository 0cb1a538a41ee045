package ledger

// Home is the namespace that an object was in, as it was last seen. It says
// whose the object is, also once the namespace has gone or its name is another's.
type Home struct {
	UID    string            `json:"uid"`
	Labels map[string]string `json:"labels,omitempty"`
}
