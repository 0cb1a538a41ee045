package resolve

import "strings"

// MayStrip reports whether the plan strips any finalizer, at once or if its cleanup fails.
func (p *Plan) MayStrip() bool {
	for _, step := range p.steps {
		if step.Action == Strip || strings.Contains(step.Message, "; strip if ") {
			return true
		}
	}
	return false
}
