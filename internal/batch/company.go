package batch

import "context"

// company is callers that were set going together, and will make the same calls.
type company struct{ size int }

type companyKey struct{}

// InCompany returns the context for a number of callers that begin together.
// A Batcher with [Pace.Company] waits for them all, and no longer.
func InCompany(ctx context.Context, size int) context.Context {
	return context.WithValue(ctx, companyKey{}, &company{size})
}
