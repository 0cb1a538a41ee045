package remove

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/related"
)

var errReadOnly = errors.New("nothing may be changed while a plan is being made")

// ReadOnly is [Editor.Related] for a handler that is only asked what it would do.
func ReadOnly(client *kube.Client, known *catalog.Catalog) related.Kubernetes {
	return readOnly{&relatedObjects{Editor: Editor{Client: client, Catalog: known}}}
}

type readOnly struct{ related.Kubernetes }

func (readOnly) Delete(context.Context, json.RawMessage) error { return errReadOnly }

func (readOnly) DeleteInForeground(context.Context, json.RawMessage) error { return errReadOnly }

func (readOnly) Create(context.Context, json.RawMessage) (json.RawMessage, error) {
	return nil, errReadOnly
}

func (readOnly) Patch(context.Context, json.RawMessage, json.RawMessage) (json.RawMessage, error) {
	return nil, errReadOnly
}

func (readOnly) RemoveFinalizer(context.Context, json.RawMessage, string) (json.RawMessage, error) {
	return nil, errReadOnly
}
