//go:build unix

package program_test

import (
	"context"
	"fmt"
	"log"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/workers"
	"github.com/lastrites/lastrites/workers/program"
)

func ExampleNew() {
	handler, err := program.New("buckets", []string{"printenv", "LASTRITES_OBJECT_NAME"}, nil)
	if err != nil {
		log.Fatal(err)
	}
	result, err := handler.Clean(context.Background(), workers.Request{Object: events.ObjectReference{Name: "photos", UID: "6f1c"}})
	fmt.Println(result.Outcome, result.Message, err)
	// Output: cleaned photos <nil>
}
