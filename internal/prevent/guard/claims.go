package guard

import (
	"cmp"
	"context"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/kube"
	"github.com/lastrites/lastrites/internal/kube/marks"
	"github.com/lastrites/lastrites/internal/policy"
)

// maxListed bounds each keeper's claims on an object.
const maxListed = 20

// look is what one keeper knows of a namespace at one time.
type look struct {
	client    *kube.Client
	keeper    marks.Keeper
	rules     *policy.Set
	namespace string
	watched   bool
	wanted    []want
	// doubt says why wanted may lack some.
	doubt error

	listings map[schema.GroupKind]func() ([]*kube.Object, error)
}

// certain reports whether wanted is all that the rules ask for.
func (l *look) certain() bool { return l.watched && l.doubt == nil && l.rules.Sound() }

// claimsOn returns the claims that an object should have, and whether it is ours to write them.
func (l *look) claimsOn(ctx context.Context, object *kube.Object) (claims []marks.GuardClaim, write bool) {
	recorded := marks.GuardClaims(object)
	for _, claim := range recorded {
		if l.stands(ctx, object, claim, countOf(claim.Keeper, recorded) >= maxListed) {
			claims = append(claims, claim)
		}
	}
	for _, want := range l.wanted {
		claim := marks.GuardClaim{GuardUser: want.by, Keeper: l.keeper}
		if want.covers(object) && !slices.Contains(claims, claim) && countOf(l.keeper, claims) < maxListed {
			claims = append(claims, claim)
		}
	}
	if len(recorded)+len(claims) == 0 {
		// A finalizer that has lost its claims may be anybody's.
		return nil, l.certain() && l.rules.Guards()
	}
	// With one order for all, two keepers do not rewrite each other.
	slices.SortStableFunc(claims, func(a, b marks.GuardClaim) int { return cmp.Compare(a.Keeper.String(), b.Keeper.String()) })
	return claims, countOf(l.keeper, claims) > 0 || !slices.Equal(claims, recorded)
}

// stands reports whether a recorded claim is kept as it is. Full means that its
// keeper may have had more users than it could list.
func (l *look) stands(ctx context.Context, object *kube.Object, claim marks.GuardClaim, full bool) bool {
	switch claim.Keeper {
	case l.keeper:
		if (l.certain() && !l.observed(claim)) || (!l.watched && !object.Terminating()) {
			return false
		}
		// The users that were left out may be of the kind that cannot be listed.
		if full && l.doubt != nil {
			return true
		}
	case marks.Keeper{}:
		// A claim with no keeper passes to whoever would make it.
		if slices.ContainsFunc(l.wanted, func(w want) bool { return w.by == claim.GuardUser && w.covers(object) }) {
			return false
		}
	default:
		// Its keeper may be gone for good, but only one who sees the group's other users may clear up after it.
		if !l.certain() || !l.rules.GuardsGroup(claim.Group) {
			return true
		}
	}
	return !l.letGo(ctx, claim.GuardUser, full)
}

// observed reports whether the claim's user may be under a rule that only observes.
// Such a rule makes no claim, and must not end one either.
func (l *look) observed(claim marks.GuardClaim) bool {
	return l.rules.Observes(claim.Group, claim.Finalizer)
}

// letGo reports whether a user, or with all every object of its kind, is proven to have lost the finalizer.
func (l *look) letGo(ctx context.Context, user marks.GuardUser, all bool) bool {
	kind := schema.GroupKind{Group: user.Group, Kind: user.Kind}
	if l.listings[kind] == nil {
		l.listings[kind] = sync.OnceValues(func() ([]*kube.Object, error) { return l.list(ctx, kind) })
	}
	objects, err := l.listings[kind]()
	if err != nil {
		return kube.Absent(err)
	}
	return !slices.ContainsFunc(objects, func(object *kube.Object) bool {
		return (all || object.Name == user.Name) && slices.Contains(object.Finalizers, user.Finalizer)
	})
}

func (l *look) list(ctx context.Context, kind schema.GroupKind) ([]*kube.Object, error) {
	served, err := l.client.Find(ctx, kind)
	if err != nil {
		return nil, err
	}
	objects, err := l.client.ListMetadata(ctx, served.Kind, kube.Query{Namespace: l.namespace})
	// The client remembers a kind whose CRD has gone, until it discovers again.
	if apierrors.IsNotFound(err) {
		_, _ = l.client.Discover(ctx)
		_, unserved := l.client.Find(ctx, kind)
		return nil, cmp.Or(unserved, err)
	}
	return objects, err
}

// unfollowed reports whether a claim is ours to end, though no watch of ours follows its user.
func (l *look) unfollowed(claim marks.GuardClaim) bool {
	return claim.Keeper == marks.Keeper{} || (claim.Keeper == l.keeper && (!l.watched || l.observed(claim)))
}

func countOf(keeper marks.Keeper, claims []marks.GuardClaim) (count int) {
	for _, claim := range claims {
		if claim.Keeper == keeper {
			count++
		}
	}
	return count
}
