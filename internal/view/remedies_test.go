package view_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/view"
)

func TestAKeptRemedyGetsItsReadersFlagsOnEveryCommand(t *testing.T) {
	const remedy = "# Start it.\nkubectl get pods\n# lastrites resolve pods/a"
	kept := []task.Cause{{Remedy: remedy}, {}}
	assert.Equal(t,
		[]task.Cause{{Remedy: "# Start it.\nkubectl get pods '--context=a b'\n# lastrites resolve pods/a '--context=a b'"}, {}},
		view.Reaching(kept, []string{"--context=a b"}))
	assert.Equal(t, remedy, view.Reaching(kept, nil)[0].Remedy)
}
