package diagnose_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lastrites/lastrites/internal/diagnose"
	"github.com/lastrites/lastrites/internal/kube"
)

// These are the causes of a deletion whose controller runs, and cannot finish.

const (
	pendingGadget = "FinalizerPending Gadget/stuck"
	flux          = "finalizers.fluxcd.io"
)

// operator is a ready Deployment in the namespace "operators", with more fields for its container.
func (c *cluster) operator(name, container string) *kube.Object {
	here := c.namespace
	defer func() { c.namespace = here }()
	c.enter("operators", "")
	return c.add("apps/v1", "Deployment", name, "", fmt.Sprintf(`status: {readyReplicas: 1},
		spec: {replicas: 2, template: {spec: {serviceAccountName: robot, containers: [{name: main, %s}]}}}`, container))
}

// gadget is stuck on a finalizer that the catalog lacks, and that "gadget-operator" set.
func (c *cluster) gadget(body string) *kube.Object {
	const fields = `, generation: 2,
		managedFields: [{manager: gadget, fieldsV1: {"f:metadata": {"f:finalizers": {'v:"example.com/cleanup"': {}}}}}]`
	return c.add("example.com/v1", "Gadget", "stuck", stuckOn(unknown)+fields, body)
}

func (c *cluster) warnAt(object *kube.Object, at, reason, message string) {
	c.add("v1", "Event", reason, "", fmt.Sprintf(`type: Warning, reason: %s, message: %q, lastTimestamp: %q, involvedObject: {uid: %q}`,
		reason, message, at, object.UID))
}

func (c *cluster) warn(object *kube.Object, reason, message string) {
	c.warnAt(object, "2030-01-01T11:30:00Z", reason, message)
}

func failed(message string) string {
	return fmt.Sprintf(`status: {conditions: [{type: Synced, status: "False", reason: ReconcileError, message: %q}]}`, message)
}

func TestWhatTheControllerSaidComesFirst(t *testing.T) {
	for status, said := range map[string]string{
		failed("quota"): "Condition Synced=False: ReconcileError: quota",
		`status: {conditions: [{type: DeletionError, message: quota}]}`: "Condition DeletionError: quota",
		`status: {detachError: {message: quota}}`:                       "status.detachError: quota",
		`status: {failureMessage: quota}`:                               "status.failureMessage: quota",
		`status: {errors: [old, quota]}`:                                "status.errors: quota",

		`status: {conditions: [{type: Ready, status: "False", message: quota, observedGeneration: 1}]}`: "",
		`status: {conditions: [{type: Ready, status: "True", message: quota}]}`:                         "",
		`status: {errors: 3, lastError: null}`:                                                          "",
		`status: gone`:                                                                                  "",
	} {
		t.Run(status, func(t *testing.T) {
			c := newCluster(t)
			c.operator("gadget-operator", "")
			message := c.expect(c.gadget(status), pendingGadget).Causes[0].Message
			if said == "" {
				assert.Contains(t, message, "nothing visible")
			} else {
				assert.Equal(t, "Its controller reports: "+said, message)
			}
		})
	}
	t.Run("an Event counts from the deletion on", func(t *testing.T) {
		c := newCluster(t)
		c.operator("gadget-operator", "")
		stuck := c.gadget("")
		c.warnAt(stuck, "2030-01-01T10:00:00Z", "Earlier", "long ago")
		assert.Contains(t, c.expect(stuck, pendingGadget).Causes[0].Message, "nothing visible")
		c.warn(stuck, "DeleteFailed", "the cloud answered 500")
		assert.Equal(t, "Its controller reports: Event DeleteFailed: the cloud answered 500", c.expect(stuck, pendingGadget).Causes[0].Message)
	})
}

func TestReferencesThatTheCatalogLacks(t *testing.T) {
	const noLogin = "ReferenceMissing Secret/login"
	for body, cause := range map[string]string{
		failed(`get credentials: Secret "login" not found`):                                              noLogin,
		failed(`secrets "login" not found`):                                                              noLogin,
		failed(`secret shop/login not found`):                                                            noLogin,
		failed(`IngressClass.networking.k8s.io "alb" not found`):                                         "ReferenceMissing IngressClass/alb",
		failed(`secrets "present" not found`):                                                            pendingGadget,
		failed(`secrets "beside-the-operator" not found`):                                                pendingGadget,
		failed(`bucket "login" not found`):                                                               pendingGadget,
		"spec: {secretRef: {name: login}}, " + failed("quota exceeded"):                                  pendingGadget,
		"spec: {secretRef: {name: present, namespace: other}}, " + failed(`secrets "present" not found`): "ReferenceMissing Secret/present",

		"spec: {serviceAccountName: deployer}":                     "ReferenceMissing ServiceAccount/deployer",
		"spec: {auth: [{passwordSecretRef: {name: login}}]}":       noLogin,
		"spec: {credentialsSecretName: login}":                     noLogin,
		"spec: {identityRef: {kind: Secret, name: login}}":         noLogin,
		"spec: {accountRef: {name: billing}}":                      "ReferenceMissing Account/billing",
		"spec: {secretRef: {name: present}}":                       pendingGadget,
		"spec: {secretRef: {name: login, optional: true}}":         pendingGadget,
		"spec: {secretName: login}":                                pendingGadget,
		"spec: {writeConnectionSecretRef: {name: login}}":          pendingGadget,
		"spec: {template: {spec: {serviceAccountName: deployer}}}": pendingGadget,
	} {
		t.Run(body, func(t *testing.T) {
			c := newCluster(t)
			c.serve("v1", "ServiceAccount")
			c.serve("example.com/v1", "Account")
			c.serve("networking.k8s.io/v1", "IngressClass").Resource = "ingressclasses"
			c.operator("gadget-operator", "")
			c.add("v1", "Secret", "present", "", "")
			c.namespace = "operators"
			c.add("v1", "Secret", "beside-the-operator", "", "")
			c.enter("other", "")
			c.namespace = "shop"
			remedy := c.expect(c.gadget(body), cause).Causes[0].Remedy
			assert.Equal(t, cause != pendingGadget, strings.HasPrefix(remedy, "# Restore the "), remedy)
			assert.NotContains(t, remedy, "\nlastrites resolve", "a strip is never the first way out")
		})
	}
	t.Run("what cannot be listed is not missing", func(t *testing.T) {
		c := newCluster(t)
		c.operator("gadget-operator", "")
		c.forbid("Secret")
		c.expect(c.gadget(failed(`secrets "login" not found`)), pendingGadget)
		c.expect(c.gadget("spec: {secretRef: {name: login}}"), pendingGadget)
	})
}

func TestALookAlikeIsNoController(t *testing.T) {
	const elsewhere = "ControllerMissing Gadget/stuck"
	for container, cause := range map[string]string{
		`env: [{name: WATCH_NAMESPACES, value: "a, b"}]`:                                         elsewhere,
		`env: [{name: WATCH_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}]`: elsewhere,
		`args: [--watch-namespace, a]`:                                                           elsewhere,
		`args: [--watch-all-namespaces=false]`:                                                   elsewhere,
		`args: [--watch-label-selector=shard=one]`:                                               elsewhere,
		`env: [{name: WATCH_NAMESPACES, value: "a, shop"}]`:                                      pendingGadget,
		`env: [{name: WATCH_NAMESPACE, value: ""}]`:                                              pendingGadget,
		`env: [{name: WATCH_NAMESPACE, valueFrom: {configMapKeyRef: {name: a, key: b}}}]`:        pendingGadget,
		`args: ["--watch-namespace=$(WHERE)", --watch-all-namespaces]`:                           pendingGadget,
		`args: ["--watch-label-selector=!shard", --namespace=operators]`:                         pendingGadget,
	} {
		t.Run(container, func(t *testing.T) {
			c := newCluster(t)
			c.operator("gadget-operator", container)
			c.expect(c.gadget(""), cause)
		})
	}
	t.Run("progress outweighs settings", func(t *testing.T) {
		c := newCluster(t)
		c.operator("gadget-operator", "args: [--watch-namespace=a]")
		stuck := c.gadget(`status: {conditions: [{type: Deleting, status: "True", lastTransitionTime: "2030-01-01T11:59:00Z"}]}`)
		assert.Contains(t, c.expect(stuck, pendingGadget).Causes[0].Message, "is working on it")
		assert.NotEmpty(t, c.diagnoser().Working(t.Context(), stuck, unknown))
	})
}

func TestRights(t *testing.T) {
	const forbidden = "ControllerForbidden Deployment/gadget-operator"
	nothing := func(kube.Account, kube.Access) bool { return false }
	each(t, map[string]func(*testing.T, *cluster){
		"the grant is as narrow as the namespace allows, and no strip is offered": func(t *testing.T, c *cluster) {
			c.operator("gadget-operator", "")
			c.allow = nothing
			remedy := c.expect(c.gadget(""), forbidden).Causes[0].Remedy
			assert.Contains(t, remedy,
				"\nkubectl create rolebinding finish-gadgets-robot --role=finish-gadgets-robot --serviceaccount=operators:robot")
			assert.NotContains(t, remedy, "--strip")
			c.enter("shop", deleted)
			assert.Contains(t, c.expect(c.gadget(""), forbidden).Causes[0].Remedy, "\n# kubectl create clusterrole finish-gadgets-robot")
		},
		"either verb is enough, for the namespace or for the name": func(_ *testing.T, c *cluster) {
			c.operator("gadget-operator", "")
			c.allow = func(_ kube.Account, access kube.Access) bool {
				return access.Verb == "patch" && access.Namespace == "shop"
			}
			c.expect(c.gadget(""), pendingGadget)
			c.allow = func(_ kube.Account, access kube.Access) bool {
				return access.Verb == "update" && access.Name == "stuck"
			}
			c.expect(c.gadget(""), pendingGadget)
		},
		"a question that may not be asked proves nothing": func(t *testing.T, c *cluster) {
			c.operator("gadget-operator", "")
			c.forbid("SubjectAccessReview")
			assert.Contains(t, c.expect(c.gadget(""), pendingGadget).Warnings, "could not check the rights of the controllers: forbidden")
		},
		"one with a kubeconfig does not act as its account": func(_ *testing.T, c *cluster) {
			c.operator("gadget-operator", "args: [--kubeconfig=/etc/login]")
			c.allow = nothing
			c.expect(c.gadget(""), pendingGadget)
		},
		"no right to a built-in kind is offered for pasting": func(t *testing.T, c *cluster) {
			c.operator("karpenter", "")
			c.allow = nothing
			cause := c.expect(c.add("v1", "Secret", "stuck", stuckOn(abandoned), ""), "ControllerForbidden Deployment/karpenter").Causes[0]
			assert.NotContains(t, cause.Remedy, "kubectl create")
		},
	})
}

func TestANamespaceThatTakesNothingNew(t *testing.T) {
	refusal := failed(`configmaps "x" is forbidden: unable to create new content in namespace shop because it is being terminated`)
	each(t, map[string]func(*testing.T, *cluster){
		"the controller's word is checked against the namespace": func(t *testing.T, c *cluster) {
			c.operator("gadget-operator", "")
			c.expect(c.gadget(refusal), pendingGadget)
			c.enter("shop", deleted)
			assert.Contains(t, c.expect(c.gadget(refusal), "NamespaceTerminating Gadget/stuck").Causes[0].Remedy, "No retry can succeed")
		},
		"a controller is not to be installed there": func(t *testing.T, c *cluster) {
			topic := c.add("kafka.strimzi.io/v1beta2", "KafkaTopic", "stuck", stuckOn("strimzi.io/topic-operator"), "")
			assert.Contains(t, c.expect(topic, "ControllerMissing KafkaTopic/stuck").Causes[0].Remedy, "Install")
			c.enter("shop", deleted)
			assert.NotContains(t, c.expect(topic, "ControllerMissing KafkaTopic/stuck").Causes[0].Remedy, "Install")
			assert.Contains(t, c.expect(c.configMap("stuck", stuckOn(abandoned)), "ControllerMissing ConfigMap/stuck").Causes[0].Remedy,
				"outside this namespace")
		},
	})
}

func (c *cluster) kustomization(metadata, spec string, ids ...string) *kube.Object {
	return c.add("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "apps", stuckOn(flux)+", "+metadata, fmt.Sprintf(
		`spec: {prune: true, %s}, status: {conditions: [{type: Ready, status: "True"}], inventory: {entries: [{id: %s}]}}`,
		spec, strings.Join(ids, "}, {id: ")))
}

func TestEachWayInWhichFluxSticks(t *testing.T) {
	const (
		settings = "shop_settings__ConfigMap"
		applied  = "labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: shop}"
		pending  = "FinalizerPending Kustomization/apps"
	)
	running := func(test func(*testing.T, *cluster)) func(*testing.T, *cluster) {
		return func(t *testing.T, c *cluster) {
			c.operator("kustomize-controller", `args: ["--watch-label-selector=!sharding.fluxcd.io/key"]`)
			c.configMap("settings", applied)
			test(t, c)
		}
	}
	each(t, map[string]func(*testing.T, *cluster){
		"an account without rights": running(func(_ *testing.T, c *cluster) {
			c.add("v1", "ServiceAccount", "deployer", "", "")
			stuck := c.kustomization("", "serviceAccountName: deployer", settings)
			c.expect(stuck, pending)
			c.allow = func(account kube.Account, _ kube.Access) bool { return account.Name != "deployer" }
			c.expect(stuck, "ControllerForbidden ServiceAccount/deployer")
		}),
		"a kind whose CRD was removed": running(func(_ *testing.T, c *cluster) {
			c.expect(c.kustomization("", "", settings, "shop_a_example.com_Policy"),
				"ReferenceMissing CustomResourceDefinition/policies.example.com")
		}),
		"a wait for what it deleted": running(func(_ *testing.T, c *cluster) {
			c.configMap("settings", stuckOn(abandoned)+", "+applied)
			c.expect(c.kustomization("", "", settings), pending)
			c.expect(c.kustomization("", "deletionPolicy: WaitForTermination", settings), "ControllerMissing ConfigMap/settings")
		}),
		"a missing source is not in its way": running(func(_ *testing.T, c *cluster) {
			c.serve("source.toolkit.fluxcd.io/v1", "GitRepository")
			c.expect(c.kustomization("", "sourceRef: {kind: GitRepository, name: gone}", settings), pending)
		}),
		"a stopped shard": running(func(_ *testing.T, c *cluster) {
			c.add("apps/v1", "Deployment", "shard", "", `spec: {replicas: 0, template: {spec: {containers: [
				{image: example.com/kustomize-controller, args: [--watch-label-selector=sharding.fluxcd.io/key=one]}]}}}`)
			c.expect(c.kustomization("labels: {sharding.fluxcd.io/key: one}", "", settings), "ControllerUnavailable Deployment/shard")
		}),
		"a hook that never ends": func(t *testing.T, c *cluster) {
			c.operator("helm-controller", "")
			const hook = "labels: {helm.toolkit.fluxcd.io/name: web, helm.toolkit.fluxcd.io/namespace: shop}, annotations: {helm.sh/hook: %s}"
			c.add("batch/v1", "Job", "install", fmt.Sprintf(hook, "post-install"), "")
			c.add("batch/v1", "Job", "done", fmt.Sprintf(hook, "pre-delete"), `status: {completionTime: "2030-01-01T11:01:00Z"}`)
			c.add("batch/v1", "Job", "backup", fmt.Sprintf(hook, "pre-delete"), "")
			release := c.add("helm.toolkit.fluxcd.io/v2", "HelmRelease", "web", stuckOn(flux), "spec: {}, status: {storageNamespace: shop}")
			assert.Contains(t, c.expect(release, "FinalizerPending HelmRelease/web").Causes[0].Message, "the hook Job shop/backup")
		},
	})
}

func TestWaitsWithNoOwnerReference(t *testing.T) {
	application := func(c *cluster) *kube.Object {
		return c.add("argoproj.io/v1alpha1", "Application", "web", stuckOn("resources-finalizer.argocd.argoproj.io"),
			"spec: {destination: {name: in-cluster}}, status: {resources: [{kind: ConfigMap, namespace: shop, name: member}]}")
	}
	tracked := func(by string) string {
		return stuckOn(abandoned) + `, annotations: {argocd.argoproj.io/tracking-id: "` + by + `:/ConfigMap:shop/member"}`
	}
	each(t, map[string]func(*testing.T, *cluster){
		"an Application waits only for what carries its mark": func(_ *testing.T, c *cluster) {
			c.operator("argocd-application-controller", "")
			c.configMap("member", tracked("web"))
			c.expect(application(c), "ControllerMissing ConfigMap/member")
			c.configMap("member", tracked("another"))
			c.expect(application(c), "FinalizerPending Application/web")
		},
		"with no controller, nothing waits": func(_ *testing.T, c *cluster) {
			c.configMap("member", tracked("web"))
			c.expect(application(c), "ControllerMissing Application/web")
		},
		"a volume waits for its attachment": func(_ *testing.T, c *cluster) {
			c.operator("disks", "image: csi-attacher")
			c.add("storage.k8s.io/v1", "VolumeAttachment", "link", "", "spec: {source: {persistentVolumeName: disk}}")
			c.expect(c.add("v1", "PersistentVolume", "disk", stuckOn("external-attacher/disks"), "spec: {}"), "InUse VolumeAttachment/link")
		},
		"a snapshot waits for its content": func(_ *testing.T, c *cluster) {
			const prefix = "snapshot.storage.kubernetes.io/"
			c.operator("snapshot-controller", "")
			snapshot := c.add("snapshot.storage.k8s.io/v1", "VolumeSnapshot", "nightly", stuckOn(prefix+"volumesnapshot-bound-protection"),
				"status: {boundVolumeSnapshotContentName: content}")
			c.add("snapshot.storage.k8s.io/v1", "VolumeSnapshotContent", "content", stuckOn(prefix+"volumesnapshotcontent-bound-protection"),
				fmt.Sprintf("spec: {deletionPolicy: Delete, volumeSnapshotRef: {namespace: shop, uid: %s}}, status: {error: {message: busy}}",
					snapshot.UID))
			c.expect(snapshot, "FinalizerPending VolumeSnapshotContent/content")
		},
	})
}

func TestDependentsThatComeBack(t *testing.T) {
	const young = `creationTimestamp: "2030-01-01T11:00:01Z", managedFields: [{manager: gadget}], `
	c := newCluster(t)
	owner := c.configMap("owner", stuckOn("foregroundDeletion"))
	c.configMap("child", `creationTimestamp: "2030-01-01T11:00:00Z", `+ownedBy(owner, "blockOwnerDeletion"))
	c.expect(owner, "FinalizerPending ConfigMap/owner")

	c.configMap("child", young+ownedBy(owner, "blockOwnerDeletion"))
	assert.Contains(t, c.expect(owner, "DependentsRecreated ConfigMap/owner").Causes[0].Remedy, "--cascade=background")
	c.operator("gadget-operator", "")
	assert.Regexp(t, `\n# kubectl scale .*--replicas=0.*\n# kubectl wait .*\n# .*--replicas=2`,
		c.expect(owner, "DependentsRecreated ConfigMap/owner").Causes[0].Remedy)

	c.configMap("child", young+stuckOn(abandoned)+", "+ownedBy(owner, "blockOwnerDeletion"))
	c.expect(owner, "ControllerMissing ConfigMap/child", "DependentsRecreated ConfigMap/owner")
}

// hookOf is a webhook on every write of a ConfigMap, behind the Service "checks".
func (c *cluster) hookOf(kind, name string) {
	c.add("admissionregistration.k8s.io/v1", kind+"WebhookConfiguration", name, "", fmt.Sprintf(
		"webhooks: [{name: %s.example.com, clientConfig: {service: {namespace: shop, name: checks}}, %s}]", name, rule(`"*"`, "configmaps")))
}

func TestWebhooksThatWork(t *testing.T) {
	each(t, map[string]func(*testing.T, *cluster){
		"one that puts the finalizer back is named, and no strip is offered": func(t *testing.T, c *cluster) {
			c.hookOf("Mutating", "defaults")
			c.hookOf("Validating", "checks")
			c.answer(kube.ErrFinalizersPutBack)
			cause := c.expect(c.configMap("stuck", stuckOn(abandoned)), "UpdateRejected ConfigMap/stuck").Causes[0]
			assert.Contains(t, cause.Message, "the webhook defaults.example.com of MutatingWebhookConfiguration defaults puts one back")
			assert.NotContains(t, cause.Remedy, "--strip")
		},
		"a refusal that names something missing is met by creating that": func(t *testing.T, c *cluster) {
			c.serve("networking.k8s.io/v1", "IngressClass")
			c.webhook("")
			c.answer(errors.New(`admission webhook "check.example.com" denied the request: IngressClass.networking.k8s.io "alb" not found`))
			stuck := c.configMap("stuck", stuckOn(unknown))
			assert.Contains(t, c.expect(stuck, "UpdateRejected ConfigMap/stuck").Causes[0].Remedy, "Create the IngressClass")
			c.add("networking.k8s.io/v1", "IngressClass", "alb", "", "")
			assert.NotContains(t, c.expect(stuck, "UpdateRejected ConfigMap/stuck").Causes[0].Remedy, "Create the")
		},
	})
}

func TestOneStoppedWorkloadIsOneCause(t *testing.T) {
	stop := func(c *cluster, name string) {
		c.add("v1", "Service", "checks", "", "spec: {selector: {app: it}}")
		c.add("apps/v1", "Deployment", name, "", "spec: {replicas: 0, template: {metadata: {labels: {app: it}}}}")
		c.hookOf("Validating", "checks")
		c.answer(errForbidden)
	}
	each(t, map[string]func(*testing.T, *cluster){
		"behind its webhook and its finalizer": func(t *testing.T, c *cluster) {
			stop(c, "karpenter")
			graph := c.expect(c.configMap("stuck", stuckOn(abandoned)), "ControllerUnavailable Deployment/karpenter")
			assert.Contains(t, graph.Causes[0].Remedy, "\nkubectl scale deployments.apps/karpenter --replicas=1")
			assert.Equal(t, graph.Causes, graph.Roots[0].RootCauses)
			require.Len(t, graph.Roots[0].Obstacles(), 1)
			assert.Equal(t, diagnose.AdmissionWebhookUnavailable, graph.Roots[0].Obstacles()[0].Reason)
		},
		"behind two webhooks, but not behind one": func(_ *testing.T, c *cluster) {
			stop(c, "gatekeeper")
			stuck := c.configMap("stuck", stuckOn(unknown))
			c.expect(stuck, "AdmissionWebhookUnavailable ValidatingWebhookConfiguration/checks")
			c.hookOf("Mutating", "defaults")
			c.expect(stuck, "ControllerUnavailable Deployment/gatekeeper")
		},
		"a plan sees what will stop the dependents that it has yet to delete": func(t *testing.T, c *cluster) {
			stop(c, "gatekeeper")
			owner := c.configMap("owner", stuckOn("foregroundDeletion"))
			child := c.configMap("child", "finalizers: [cluster.x-k8s.io/machineset], "+ownedBy(owner, "blockOwnerDeletion"))
			graph, err := c.diagnoser().From(t.Context(), []*kube.Object{owner})
			require.NoError(t, err)
			var stopped []string
			for _, call := range graph.Causes[0].Calls {
				for _, object := range call.Objects {
					stopped = append(stopped, string(call.Operation)+" "+object.Name)
				}
			}
			assert.ElementsMatch(t, []string{"UPDATE owner", "DELETE " + child.Name, "UPDATE " + child.Name}, stopped)
		},
	})
}

func TestAFinalizerIsStuckOnlyForItsOwnCauses(t *testing.T) {
	c := newCluster(t)
	c.add("apps/v1", "Deployment", "karpenter", "", "spec: {replicas: 0}")
	object := c.configMap("stuck", stuckOn(abandoned+", karpenter.k8s.aws/termination, "+unknown))
	n := c.expect(object, "ControllerUnavailable Deployment/karpenter", "FinalizerPending ConfigMap/stuck").Roots[0]
	assert.True(t, n.StuckFor(diagnose.ControllerUnavailable, abandoned))
	assert.False(t, n.StuckFor(diagnose.ControllerUnavailable, unknown))
}

func TestAFinalizerThatOnlyWaitsForUsersNeedsNoLogin(t *testing.T) {
	c := newCluster(t)
	c.operator("provider-aws", "")
	config := c.add("aws.upbound.io/v1", "ProviderConfig", "own", stuckOn("in-use.crossplane.io"), "spec: {secretRef: {name: login}}")
	c.expect(config, "FinalizerPending ProviderConfig/own")
}
