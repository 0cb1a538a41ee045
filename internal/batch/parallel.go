package batch

import "golang.org/x/sync/errgroup"

// Map calls do for every input, at most limit at once, and returns the outputs
// in the inputs' order. A loop whose calls can fail uses errgroup itself.
func Map[In, Out any](limit int, inputs []In, do func(In) Out) []Out {
	outputs := make([]Out, len(inputs))
	var group errgroup.Group
	group.SetLimit(limit)
	for i, input := range inputs {
		group.Go(func() error {
			outputs[i] = do(input)
			return nil
		})
	}
	_ = group.Wait() // Nothing returns an error.
	return outputs
}
