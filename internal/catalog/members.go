package catalog

import "github.com/lastrites/lastrites/internal/kube"

// Deletes reports whether an owner's cleanup deletes a nominated object. What cannot be told does not count.
func (m *Managed) Deletes(owner, member *kube.Object) bool {
	marked, _ := evaluate(m.Marked, false, scope{"object": owner, "user": member})
	return marked
}
