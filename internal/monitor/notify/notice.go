package notify

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/lastrites/lastrites/events"
	"github.com/lastrites/lastrites/internal/monitor/backlog"
	"github.com/lastrites/lastrites/internal/safetext"
	"github.com/lastrites/lastrites/internal/store/task"
	"github.com/lastrites/lastrites/internal/store/task/deadletter"
	"github.com/lastrites/lastrites/workers"
)

const (
	// orphaned is the reason of a group of orphans. It is how a person hears of
	// a dead letter that policy stripped before any message went out.
	orphaned  = "Orphaned"
	maxNamed  = 5
	maxInert  = 320
	maxGroups = 100
	// several stands for the finalizers of the groups past maxGroups.
	several = "several"
)

// Notice is all the objects that need a person for one reason and finalizer.
// It is stored, and is the data of the CloudEvents.
type Notice struct {
	Cluster string `json:"cluster"`
	// Route is empty for a sink that hears everything.
	Route     string `json:"route,omitempty"`
	Reason    string `json:"reason"`
	Finalizer string `json:"finalizer"`
	Count     int    `json:"count"`
	// Objects are the oldest few.
	Objects []events.ObjectReference `json:"objects"`
	// Message is in lastrites' own words, with names made inert.
	Message string    `json:"message"`
	Command string    `json:"command"`
	Since   time.Time `json:"since"`
	// Raised is when the group was first due to be sent, and tells a recurrence from a repeat.
	Raised time.Time `json:"raised"`
}

// group is a notice with its members.
type group struct {
	Notice
	members []backlog.Entry
}

func (n Notice) key() string {
	return fmt.Sprintf("%.12x", sha256.Sum256([]byte(n.Route+n.Reason+"\x00"+n.Finalizer)))
}

// groupsOf sorts what needs a person on a route into groups, by their keys.
func groupsOf(cluster string, to route, count backlog.Count) map[string]*group {
	var entries []backlog.Entry
	for _, entry := range count.Tasks {
		if entry.Escalated {
			entries = append(entries, entry)
		}
	}
	for _, entry := range count.Orphans {
		entry.Reason = orphaned
		entries = append(entries, entry)
	}
	entries = to.share(entries)
	slices.SortFunc(entries, func(a, b backlog.Entry) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.ID, b.ID)) })

	groups := map[string]*group{}
	for _, entry := range entries {
		notice := Notice{Cluster: cluster, Route: to.name, Reason: entry.Reason, Finalizer: entry.Finalizer, Since: entry.Since}
		if groups[notice.key()] == nil && len(groups) >= maxGroups {
			notice.Finalizer = several
		}
		key := notice.key()
		if groups[key] == nil {
			groups[key] = &group{Notice: notice}
		}
		groups[key].members = append(groups[key].members, entry)
	}
	for _, g := range groups {
		g.describe()
	}
	return groups
}

func (g *group) describe() {
	g.Count = len(g.members)
	for _, member := range g.members[:min(g.Count, maxNamed)] {
		g.Objects = append(g.Objects, member.Object())
	}
	objects := safetext.Count(g.Count, "object")
	filter := finalizerFlag(g.Finalizer)

	meaning := task.WaitReason(g.Reason).Meaning()
	switch {
	case g.Reason == orphaned:
		g.Message = fmt.Sprintf("%s lost the finalizer %s with no cleanup, and may have left resources behind.", objects, inert(g.Finalizer))
		g.Command = "lastrites orphans list" + filter
		return
	case meaning != "":
		g.Command = "lastrites tasks list" + filter
	default:
		meaning = deadletter.Meaning(workers.Reason(g.Reason))
		g.Command = "lastrites dlq list --reason " + inert(g.Reason) + filter
	}
	if g.Count == 1 {
		g.Command = "lastrites dlq show " + g.members[0].ID
	}
	g.Message = fmt.Sprintf("The finalizer %s holds up %s, because %s.", inert(g.Finalizer), objects, meaning)
	if i := slices.IndexFunc(g.members, func(member backlog.Entry) bool { return member.Cause != nil }); i >= 0 {
		g.Message += fmt.Sprintf(" Root cause of one: %s (%s).", inert(g.members[i].Cause.Reason), inertName(g.members[i].Cause.Object))
	}
}

// qualifiedName is what Kubernetes takes as a finalizer. No shell reads anything into it.
var qualifiedName = regexp.MustCompile(`^[A-Za-z0-9][\w./-]*$`)

// finalizerFlag narrows a listing to a finalizer. It is empty for one that a message
// cannot carry as it is: a wider listing shows the objects, and an encoded name would not.
func finalizerFlag(finalizer string) string {
	if finalizer == several || len(finalizer) > maxInert || !qualifiedName.MatchString(finalizer) {
		return ""
	}
	return " --finalizer " + finalizer
}

// fingerprint changes with the group's members.
func (g *group) fingerprint() string {
	hash := sha256.New()
	for _, member := range g.members {
		fmt.Fprintln(hash, member.ID)
		if !member.Reannounced.IsZero() {
			fmt.Fprintln(hash, member.Reannounced.Unix())
		}
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}

var notInert = regexp.MustCompile(`[^A-Za-z0-9./-]`)

// inert percent-encodes whatever a chat, a template or a shell could take for
// markup, a mention or a link.
func inert(name string) string {
	return notInert.ReplaceAllStringFunc(safetext.Clip(name, maxInert), func(special string) (encoded string) {
		for _, b := range []byte(special) {
			encoded += fmt.Sprintf("%%%02X", b)
		}
		return encoded
	})
}

func inertName(object events.ObjectReference) string {
	return events.ObjectReference{Kind: inert(object.Kind), Namespace: inert(object.Namespace), Name: inert(object.Name)}.String()
}

// objectLines names the notice's objects, one a line.
func (n Notice) objectLines() (lines []string) {
	for _, object := range n.Objects {
		lines = append(lines, inertName(object))
	}
	if more := n.Count - len(n.Objects); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}
