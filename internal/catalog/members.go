package catalog

import (
	"github.com/lastrites/lastrites/internal/expr"
	"github.com/lastrites/lastrites/internal/kube"
)

// Deletes tells of each nominated object whether an owner's cleanup deletes it. What cannot
// be told does not count. It decodes the owner once, which is as long as its list of them.
func (m *Managed) Deletes(owner *kube.Object) func(member *kube.Object) bool {
	program, compileErr := m.Marked.compile()
	object, ownerErr := owner.RedactedFields()
	return func(member *kube.Object) bool {
		user, err := member.RedactedFields()
		if err != nil || compileErr != nil || ownerErr != nil {
			return false
		}
		marked, _ := expr.As[bool](program, map[string]any{"object": object, "user": user})
		return marked
	}
}
