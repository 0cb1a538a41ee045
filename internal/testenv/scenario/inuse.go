package scenario

import (
	"github.com/lastrites/lastrites/internal/kube"
)

// DrainingNode is a deleted Node, with Karpenter's finalizer and a Pod of the
// given name. Its Ready condition is "True" or "Unknown".
func (s *Stage) DrainingNode(ready, podName string) (node, pod *kube.Object) {
	s.t.Helper()
	node = s.Kube.Patch(s.t, s.Node(ready), "{metadata: {finalizers: [%s]}}", Abandoned)
	pod = s.Pod(podName, node.Name, "")
	return s.Delete(node), pod
}

// UsedProviderConfig is a deleted Crossplane ProviderConfig, and a live Bucket
// that uses it and has [Finalizer].
func (s *Stage) UsedProviderConfig() (config, bucket *kube.Object) {
	s.t.Helper()
	family := s.Namespace.Name + ".example.com/v1"
	s.Define(family, "ProviderConfig", "providerconfigs")
	s.Define("s3."+family, "Bucket", "buckets")
	bucket = s.Add("s3."+family, "Bucket", "lake", "finalizers: ["+Finalizer+"]", "spec: {providerConfigRef: {name: own}}")
	return s.Delete(s.Add(family, "ProviderConfig", "own", "finalizers: [in-use.crossplane.io]", "")), bucket
}
