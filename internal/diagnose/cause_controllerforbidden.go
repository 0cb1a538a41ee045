package diagnose

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/kube"
)

// ControllerForbidden is a running controller that lacks a right. It names the workload, or the account that it impersonates.
const ControllerForbidden Reason = "ControllerForbidden"

func init() {
	register(definition{
		reason:      ControllerForbidden,
		Traits:      Traits{Overdue, Lasts},
		ofFinalizer: (*walk).checkRights,
		evidence:    (*walk).statusEvidence,
	})
}

var serviceAccounts = schema.GroupKind{Kind: "ServiceAccount"}

// right is one question to the API server. An empty namespace or name stands for all.
type right struct {
	account                                             kube.Account
	verb, group, resource, subresource, namespace, name string
}

func (w *walk) checkRights(n *Node, finalizer Finalizer) bool {
	state := finalizer.state
	if state.health != ready || finalizer.Working != "" {
		return false
	}
	mayRelease := func(controller *workload) bool { return w.mayRelease(controller, n.Object) }
	// The control plane's controllers each have an account apart from their Pod's.
	if state.controller.Runs == catalog.ControlPlane || slices.ContainsFunc(state.running, mayRelease) {
		return w.checkImpersonation(n, finalizer)
	}
	controller := state.workload
	account := kube.Account{Namespace: controller.Namespace, Name: controller.account}
	message := fmt.Sprintf("%s is running, but its service account %s may neither update nor patch %s.", controller, account, n.Object)
	w.blame(n, newCause(ControllerForbidden, controller.Object, finalizer.Name, message, w.grant(account, n.Object)))
	return true
}

func (w *walk) mayRelease(controller *workload, object *kube.Object) bool {
	account := kube.Account{Namespace: controller.Namespace, Name: controller.account}
	subresources := []string{""}
	if builtIn(object.Kind) {
		// These write an object's finalizers too.
		subresources = append(subresources, "status", "finalize")
	}
	return controller.settings.logsInOtherwise() || slices.ContainsFunc(subresources, func(subresource string) bool {
		return w.may(account, "update", subresource, object) || w.may(account, "patch", subresource, object)
	})
}

// checkImpersonation leaves an account that does not exist to [ReferenceMissing].
func (w *walk) checkImpersonation(n *Node, finalizer Finalizer) bool {
	members := w.managedBy(n, finalizer)
	if len(members) == 0 {
		return false
	}
	name := finalizer.entry.Manages.AccountOf(n.Object)
	if name.Name == "" {
		return false
	}
	account, err := w.find(serviceAccounts, name.Namespace, name.Name)
	w.couldNot("read the service account", name.String(), err)
	if err != nil {
		return false
	}
	for _, member := range members {
		kind, served := w.served[member.Kind]
		object := named(kind.Kind, member.Namespace, member.Name)
		if !served || w.may(name, "delete", "", object) {
			continue
		}
		// The list is the object's own text, so no grant that follows from it is offered for pasting.
		remedy := advise("Give the account back the rights that it deployed with, and the controller carries on.", w.rightsOf(name, object))
		message := fmt.Sprintf("The cleanup runs as %s, which may not delete %s.", account, quote(object.String()))
		w.blame(n, newCause(ControllerForbidden, account, finalizer.Name, message, remedy))
		return true
	}
	return false
}

// may is true unless the API server says no. It asks the widest question first, which most often settles it.
func (w *walk) may(account kube.Account, verb, subresource string, object *kube.Object) bool {
	everywhere := right{account: account, verb: verb, group: object.Kind.Group, resource: object.Kind.Resource, subresource: subresource}
	inNamespace := everywhere
	inNamespace.namespace = object.Namespace
	byName := inNamespace
	byName.name = object.Name
	if w.has(everywhere) || w.has(inNamespace) {
		return true
	}
	// A right to one name is rare, so only the first few objects are asked about.
	few := w.rights.Has(byName) || w.countNarrowed(listKey{kind: serviceAccounts, field: "rights"}) <= manyReads
	return few && w.has(byName)
}

func (w *walk) has(r right) bool {
	allowed, err := w.rights.Get(r, func() (bool, error) {
		return inTime(w.snapshot, func(ctx context.Context) (bool, error) {
			return w.Client.AllowedTo(ctx, r.account, kube.Access{
				Verb: r.verb, Group: r.group, Resource: r.resource, Subresource: r.subresource, Namespace: r.namespace, Name: r.name,
			})
		})
	})
	w.couldNot("check the rights of", "the controllers", err)
	return allowed || err != nil
}

// grant is in the object's namespace, unless that takes nothing new.
func (w *walk) grant(account kube.Account, object *kube.Object) Remedy {
	// Anybody can name a workload like a controller, and a right to a built-in kind can open the whole cluster.
	if builtIn(object.Kind) {
		return advise("Give its account back the rights that it was installed with, and it finishes the deletion.", w.rightsOf(account, object))
	}
	role := "role"
	namespace := object.Namespace
	if namespace == "" || w.closed(namespace) {
		role = "clusterrole"
		namespace = ""
	}
	name := "finish-" + object.Kind.Resource + "-" + account.Name
	subject := account.Namespace + ":" + account.Name
	grant := []Command{
		w.command("kubectl", namespace, "create", role, name, "--verb=get,list,watch,update,patch", "--resource="+object.Kind.String()),
		w.command("kubectl", namespace, "create", role+"binding", name, "--"+role+"="+name, "--serviceaccount="+subject),
	}
	remedy := advise("If this is the controller that you installed, grant it the right, and it finishes the deletion. Then take that back.")
	if namespace == "" {
		// Pasting must not give a look-alike every tenant's objects.
		remedy.Advice += " The right has to be cluster-wide, so check whose account it is first."
		grant = []Command{w.rightsOf(account, object), grant[0].Commented(), grant[1].Commented()}
	}
	remedy.Commands = grant
	return remedy.or(w.command("kubectl", namespace, "delete", role+"binding/"+name, role+"/"+name))
}

func (w *walk) rightsOf(account kube.Account, object *kube.Object) Command {
	return w.command("kubectl", object.Namespace, "auth", "can-i", "--list", "--as=system:serviceaccount:"+account.Namespace+":"+account.Name)
}
