package policy

import (
	"fmt"
	"io"
	"os"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/safetext"
)

// MaxSize is the largest policy file, in bytes.
const MaxSize = 4 << 20

// ClusterSource is the Source of a FinalizerPolicy object.
const ClusterSource = "the cluster"

// ReadFile is [Parse] for a file.
func ReadFile(path string, options Options) ([]Policy, error) {
	data, err := ReadBytes(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data, options)
}

// ReadBytes reads a file, or just enough of it for [Parse] to refuse its size.
func ReadBytes(path string) (data []byte, err error) {
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, MaxSize+1))
	}
	if err != nil {
		return nil, fmt.Errorf("read the policy file: %w", err)
	}
	return data, nil
}

// Parse reads every policy of a file, or none: the error has a line for each
// fault, which names the source, the policy, the rule and the field.
func Parse(source string, data []byte, options Options) ([]Policy, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s is larger than %d MiB, the limit for a policy file", source, MaxSize>>20)
	}
	docs, err := documents(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", source, safetext.Line(safetext.Clip(err.Error(), 1000)))
	}
	var policies []Policy
	var faults []string
	places := map[string]string{}
	for _, doc := range docs {
		policy, found := compile(source, doc, options)
		faults = append(faults, found...)
		if first, taken := places[policy.Name]; taken && policy.Name != "" {
			faults = append(faults, fmt.Sprintf("%s: policy %q: metadata.name: %s and %s have the same name", source, policy.Name, first, doc.place))
		}
		places[policy.Name] = doc.place
		policies = append(policies, policy)
	}
	if err := faultList(faults); err != nil {
		return nil, err
	}
	return policies, nil
}

// FromObject reads a FinalizerPolicy object. An invalid one has Err set, and
// rules that escalate whatever it may have been meant to match.
func FromObject(object *kube.Object, options Options) Policy {
	var fields map[string]any
	if err := object.Decode(&fields); err != nil {
		return Policy{Name: object.Name, Source: ClusterSource, Rules: []*Rule{catchAll(object.Name, err)}, Err: err}
	}
	// The server has checked the metadata, and may know fields that we do not.
	fields["metadata"] = map[string]any{"name": object.Name}
	policy, _ := compile(ClusterSource, document{fields: fields}, options)
	return policy
}
