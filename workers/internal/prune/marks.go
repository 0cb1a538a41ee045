package prune

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// markDomains have the annotations by which a controller claims or keeps an object. Others may change all the time.
var markDomains = []string{"fluxcd.io/", "argoproj.io/", "helm.sh/"}

var errMarksChanged = errors.New("its marks have changed since they were judged")

// checkMarks stands before each deletion: in a long cleanup there is time to hand an object over, or to mark it as kept.
func (c *Cleanup) checkMarks(ctx context.Context, judged *Object) error {
	live, err := Reread(ctx, c.Cluster, []*Object{judged})
	if err != nil || len(live) == 0 || live[0].UID != judged.UID {
		return err
	}
	if maps.Equal(live[0].Labels, judged.Labels) && maps.Equal(annotatedMarks(live[0]), annotatedMarks(judged)) {
		return nil
	}
	return fmt.Errorf("%s: %w", judged, errMarksChanged)
}

func annotatedMarks(object *Object) map[string]string {
	marks := maps.Clone(object.Annotations)
	maps.DeleteFunc(marks, func(key, _ string) bool {
		return !slices.ContainsFunc(markDomains, func(domain string) bool { return strings.Contains(key, domain) })
	})
	return marks
}
