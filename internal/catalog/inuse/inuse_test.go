package inuse_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/lastrites/lastrites/internal/catalog"
	"github.com/lastrites/lastrites/internal/catalog/inuse"
	"github.com/lastrites/lastrites/internal/kube"
)

// objectOf reads "Kind.group namespace/name FIELDS". The name is also the UID.
func objectOf(t *testing.T, text string) *kube.Object {
	t.Helper()
	words := strings.SplitN(text+" ", " ", 3)
	kind := schema.ParseGroupKind(words[0])
	namespace, name, _ := strings.Cut(words[1], "/")
	metadata, fields, hasMetadata := strings.Cut(words[2], "|")
	if !hasMetadata {
		metadata, fields = "", metadata
	}
	body, err := yaml.YAMLToJSON([]byte("{kind: " + kind.Kind + ", metadata: {namespace: " + strconv.Quote(namespace) +
		", name: " + name + ", uid: " + name + ", " + metadata + "}, " + fields + "}"))
	require.NoError(t, err, text)
	object, err := kube.NewObject(kube.Kind{Group: kind.Group, Namespaced: namespace != ""}, body)
	require.NoError(t, err)
	return object
}

// finderOf searches a cluster that has just these objects. It applies no field selector.
func finderOf(objects []*kube.Object) *inuse.Finder {
	finder := &inuse.Finder{
		Find: func(context.Context, schema.GroupKind) (kube.Served, error) { return kube.Served{}, kube.ErrNoSuchKind },
		List: func(_ context.Context, kind kube.Served, query kube.Query) ([]*kube.Object, error) {
			return slices.DeleteFunc(slices.Clone(objects), func(object *kube.Object) bool {
				elsewhere := kind.Namespaced && query.Namespace != "" && object.Namespace != query.Namespace
				return elsewhere || !object.Kind.Is(kind.Kind)
			}), nil
		},
	}
	for _, object := range objects {
		finder.Discovery.Kinds = append(finder.Discovery.Kinds, kube.Served{Kind: object.Kind, Verbs: []string{"list"}})
	}
	return finder
}

func TestEachFinalizerHasItsOwnUsers(t *testing.T) {
	const (
		claim    = "PersistentVolumeClaim a/"
		mounts   = "volumes: [{name: v, persistentVolumeClaim: {claimName: it}}]"
		snapshot = "VolumeSnapshot.snapshot.storage.k8s.io a/"
		restores = " spec: {dataSource: {kind: VolumeSnapshot, name: it}}, "
		gateway  = "Gateway.gateway.networking.k8s.io a/"
		deleted  = `deletionTimestamp: "2020-01-01T00:00:00Z"`
	)
	// The first object is the one that is used. Its users are those named "yes…".
	for finalizer, cases := range map[string][][]string{
		"kubernetes.io/pvc-protection": {{
			claim + "it",
			"Pod a/yes-finished spec: {nodeName: n1, " + mounts + "}, status: {phase: Succeeded}",
			"Pod a/unscheduled spec: {" + mounts + "}",
			"Pod b/elsewhere spec: {nodeName: n1, " + mounts + "}",
		}, {
			claim + "yes1-v", "Pod a/yes1 spec: {nodeName: n1, volumes: [{name: v, ephemeral: {}}]}",
		}, {
			claim + "down-v", "Pod a/down deletionGracePeriodSeconds: 0 | spec: {nodeName: n1, volumes: [{name: v, ephemeral: {}}]}",
		}},
		"external-attacher/disk": {{
			"PersistentVolume /it spec: {claimRef: {namespace: a, uid: yes1}}, status: {phase: Bound}",
			claim + "yes1 spec: {volumeName: it}", claim + "hopeful spec: {volumeName: it}",
		}},
		"kubernetes.io/vac-protection": {{
			"VolumeAttributesClass.storage.k8s.io /it",
			claim + "yes1 spec: {}, status: {currentVolumeAttributesClassName: it}", claim + "other spec: {}",
			"PersistentVolume /yes2 spec: {volumeAttributesClassName: it}",
		}},
		"resource.kubernetes.io/delete-protection": {{
			"ResourceClaim.resource.k8s.io a/it status: {reservedFor: [{uid: yes1}, {uid: done}]}",
			"Pod a/yes1 spec: {resourceClaims: [{name: gpu}]}, status: {resourceClaimStatuses: [{resourceClaimName: it}]}",
			"Pod a/done spec: {resourceClaims: [{resourceClaimName: it}]}, status: {phase: Failed}",
		}},
		"scheduling.k8s.io/podgroup-protection": {{
			"PodGroup.scheduling.k8s.io a/it", "Pod a/yes1 spec: {schedulingGroup: {podGroupName: it}}", "Pod a/other spec: {}",
		}},
		"gateway-exists-finalizer.gateway.networking.k8s.io": {{
			"GatewayClass.gateway.networking.k8s.io /it",
			gateway + "yes1 spec: {gatewayClassName: it}", gateway + "other spec: {gatewayClassName: other}",
		}},
		"gateway.k8s.aws/loadbalancerconfigurations": {{
			"LoadBalancerConfiguration.gateway.k8s.aws a/it",
			gateway + "yes1 spec: {infrastructure: {parametersRef: {kind: LoadBalancerConfiguration, name: it}}}",
			"GatewayClass.gateway.networking.k8s.io /yes2 spec: {parametersRef: {kind: LoadBalancerConfiguration, namespace: a, name: it}}",
		}},
		"gateway.k8s.aws/listenerruleconfigurations": {{
			"ListenerRuleConfiguration.gateway.k8s.aws a/it",
			"HTTPRoute.gateway.networking.k8s.io a/yes1 spec: {rules: [{filters: [{extensionRef: {kind: ListenerRuleConfiguration, name: it}}]}]}",
			"HTTPRoute.gateway.networking.k8s.io a/other spec: {rules: [{}]}",
		}},
		"snapshot.storage.kubernetes.io/volumesnapshot-bound-protection": {{
			snapshot + "it", claim + "yes1" + restores + "status: {phase: Pending}", claim + "filled" + restores + "status: {phase: Bound}",
		}},
		"snapshot.storage.kubernetes.io/pvc-as-source-protection": {{
			claim + "it",
			snapshot + "yes1 spec: {source: {persistentVolumeClaimName: it}}",
			snapshot + "taken spec: {source: {persistentVolumeClaimName: it}}, status: {readyToUse: true}",
		}},
		"provisioner.storage.kubernetes.io/cloning-protection": {{
			claim + "it spec: {}", claim + "yes1 spec: {dataSource: {kind: PersistentVolumeClaim, name: it}}", claim + "restored" + restores,
		}},
		"in-use.crossplane.io": {{
			"ProviderConfig.aws.m.upbound.io a/it",
			"Bucket.s3.aws.m.upbound.io a/yes1 " + deleted + " | spec: {providerConfigRef: {kind: ProviderConfig, name: it}}",
			"Bucket.s3.aws.m.upbound.io a/shared spec: {providerConfigRef: {kind: ClusterProviderConfig, name: it}}",
			"Bucket.storage.gcp.m.upbound.io a/google spec: {providerConfigRef: {kind: ProviderConfig, name: it}}",
		}},
		"karpenter.sh/termination": {{
			"Node /it", "Pod a/yes1", "Pod b/yes2 " + deleted + " |", "Pod a/done status: {phase: Succeeded}",
			"Pod a/agent ownerReferences: [{kind: DaemonSet}] |", "Pod a/static ownerReferences: [{kind: Node}] |",
		}, {
			"NodeClaim.karpenter.sh /it status: {providerID: i-1}",
			"Node /yes1 " + deleted + " | spec: {providerID: i-1}", "Node /live spec: {providerID: i-1}",
		}, {
			"NodeClaim.karpenter.sh /never-launched", "Node /bare " + deleted + " | spec: {}",
		}},
		"karpenter.k8s.aws/termination": {{
			"EC2NodeClass.karpenter.k8s.aws /it", "NodeClaim.karpenter.sh /yes1 spec: {nodeClassRef: {kind: EC2NodeClass, name: it}}",
		}},
		"resources-finalizer.argocd.argoproj.io": {{
			"AppProject.argoproj.io a/default spec: {}",
			"Application.argoproj.io a/yes1 spec: {project: ''}", "Application.argoproj.io b/foreign spec: {project: default}",
		}},
	} {
		for _, texts := range cases {
			var objects []*kube.Object
			var want, got []types.UID
			for i, text := range texts {
				objects = append(objects, objectOf(t, text))
				if i > 0 && strings.HasPrefix(objects[i].Name, "yes") {
					want = append(want, objects[i].UID)
				}
			}
			users, err := finderOf(objects).Users(t.Context(), objects[0], catalog.Builtin().UsesOf(objects[0], finalizer))
			assert.NoError(t, err, texts[0])
			for _, user := range users {
				got = append(got, user.UID)
			}
			assert.ElementsMatch(t, want, got, "%s on %s", finalizer, texts[0])
		}
	}
}

func TestWhatCannotBeReadIsNotTakenForNoUsers(t *testing.T) {
	config := objectOf(t, "ProviderConfig.aws.upbound.io /it")
	uses := catalog.Builtin().UsesOf(config, "in-use.crossplane.io")
	down := errors.New("down")

	unlisted := finderOf([]*kube.Object{config})
	unlisted.List = func(context.Context, kube.Served, kube.Query) ([]*kube.Object, error) { return nil, down }
	undiscovered := finderOf(nil)
	undiscovered.Discovery.Failed = map[schema.GroupVersion]error{{Group: "s3.aws.upbound.io"}: down}
	misshapen := finderOf([]*kube.Object{objectOf(t, "Bucket.s3.aws.upbound.io /odd spec: {providerConfigRef: {name: [it]}}")})

	for _, finder := range []*inuse.Finder{unlisted, undiscovered, misshapen} {
		_, err := finder.Users(t.Context(), config, uses)
		assert.Error(t, err)
	}
}
